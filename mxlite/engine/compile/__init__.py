"""The compiled tier: programs, their options, the disk cache and the log."""
