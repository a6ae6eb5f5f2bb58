"""`mx.viz`: seeing a network as a table or a drawing."""

from .drawing import plot_network
from .summary import print_summary
