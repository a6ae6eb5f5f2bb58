"""The operators behind `mx.np` and `mx.npx`, under the names that they have in MXNet's exported graphs."""
