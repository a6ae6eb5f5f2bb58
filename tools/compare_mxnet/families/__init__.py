"""The families of cases. Each is a function from a `Draw` to one round of cases."""

from collections.abc import Callable, Iterator

from ..drawing import Case, Draw
from . import edges, layers, numerics, numpy_style, tensors, vision

FAMILIES: dict[str, Callable[[Draw], Iterator[Case]]] = {
    "elementwise": tensors.elementwise,
    "reduction": tensors.reduction,
    "shape": tensors.shapes,
    "indexing": tensors.indexing,
    "ordering": tensors.ordering,
    "layers": layers.layers,
    "losses": layers.losses,
    "sequence": layers.sequence,
    "linalg": numerics.linalg,
    "random": numerics.random,
    "image": vision.image,
    "detection": vision.detection,
    "contrib": vision.contrib,
    "edges": edges.edges,
    "numpy_elementwise": numpy_style.elementwise,
    "numpy_reduction": numpy_style.reduction,
    "numpy_shape": numpy_style.shapes,
    "numpy_random": numpy_style.random,
}
