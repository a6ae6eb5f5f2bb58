"""Helpers for testing code that uses mxlite."""

from .compare import (
    almost_equal,
    assert_allclose,
    assert_almost_equal,
    assert_almost_equal_ignore_nan,
    assert_exception,
    get_tols,
    same,
    same_array,
)
from .files import download, get_mnist, get_mnist_iterator, get_zip_data
from .setting import (
    DummyIter,
    default_context,
    default_dtype,
    environment,
    list_gpus,
    rand_ndarray,
    rand_shape_2d,
    rand_shape_3d,
    rand_shape_nd,
    random_arrays,
    random_sample,
    retry,
    set_default_context,
)
from .symbolic import (
    check_numeric_gradient,
    check_symbolic_backward,
    check_symbolic_forward,
    numeric_grad,
    simple_forward,
)
