"""Running programs that were written for MXNet, and finding out beforehand what they would miss."""

from .alias import MXNET_VERSION, install
