"""What the engine asks of the process that it runs in: its allocator, its threads and its signals."""
