"""The sizes at which one of the CPU's formulas gives way to another."""

# The most products for one output that are written out as one loop.
MAX_TERMS = 49
# The most elements of a pooling window that are written out as one loop.
MAX_TAPS = 25
# For each size of Winograd's tiles, the fewest channels at which the transforms cost less than they save.
WINOGRAD_CHANNELS = {4: 16, 2: 64}
# With fewer tiles, reading the larger filters costs more.
WINOGRAD_TILES = 64
# Matrices this narrow multiply faster as a sum of outer products.
NARROW = 32
# Up to this many windows, a copy of them and a matrix product beat XLA's convolution.
FEW_WINDOWS = 256
# Copying one element of a window costs about as much as multiplying it by this many filters.
COPY_COST = 30
# The most elements of a matrix that holds a product for each tap.
MAX_PRODUCTS = 2**23
# Copying weights of this many elements takes much of the time of their product with few rows.
LARGE_WEIGHTS = 2**17
FEW_ROWS = 48
# The matrix library is slow to write shorter rows.
SHORT_ROW = 16
