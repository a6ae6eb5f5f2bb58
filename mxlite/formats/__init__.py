"""File formats, on plain NumPy: arrays, records, tables and images."""
