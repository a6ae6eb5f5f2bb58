"""mx.nd.NDArray: dtypes, indexing, aliasing, Python protocols and files."""

import copy
import hashlib
import operator
import pickle
from pathlib import Path

import numpy as np

DTYPES = ["float16", "float32", "float64", "uint8", "int8", "int32", "int64"]


def counting(mx, *shape, dtype="float32"):
    return mx.nd.array(np.arange(np.prod(shape)).reshape(shape), dtype=dtype)


def raises(action):
    """Whether the action fails, either at once or when its result is read."""
    try:
        result = action()
        if hasattr(result, "asnumpy"):
            result.asnumpy()
    except Exception:
        return True
    return False


def sha256(name):
    return hashlib.sha256(Path(name).read_bytes()).hexdigest()


def writes_through(mx, derive):
    """The source array, after filling an array derived from it."""
    source = counting(mx, 3, 4)
    derive(source)[:] = -1
    return source


# Creation and dtypes


def case_array_defaults_to_float32(mx):
    return {
        "int list": mx.nd.array([[1, 2], [3, 4]]),
        "tuple": mx.nd.array((0.5, 2)),
        "range": mx.nd.array(range(3)),
        "bools": mx.nd.array([True, False]),
        "numpy": {dtype: mx.nd.array(np.array([1, 2], dtype)) for dtype in DTYPES},
        "ndarray keeps its dtype": mx.nd.array(counting(mx, 2, dtype="int32")),
    }


def case_creation_functions(mx):
    nd = mx.nd
    small = counting(mx, 2, dtype="int32")
    return [
        nd.zeros(3),
        nd.ones((2, 1), dtype="int64"),
        nd.full((2, 2), 7),
        nd.full(2, 2.5, dtype=np.float64),
        nd.arange(4),
        nd.arange(1, 2, 0.25),
        nd.arange(5, 1, -2, repeat=2, dtype="int32"),
        nd.linspace(0, 1, 5),
        nd.linspace(0, 1, 4, endpoint=False),
        nd.eye(2, 3, 1),
        nd.zeros_like(small),
        nd.ones_like(small),
        nd.empty((2, 3)).shape,
    ]


def case_attributes(mx):
    x = counting(mx, 2, 3, 4, dtype="float64")
    return {
        "sizes": [x.shape, x.ndim, x.size, len(x)],
        "dtype is the scalar type": x.dtype is np.float64,
        "place": [str(x.context), str(x.ctx), x.context == mx.cpu(), x.context.device_type, x.stype],
        "grad": x.grad,
        "class": [type(x).__name__, isinstance(x, mx.nd.NDArray), isinstance(x, mx.ndarray.NDArray)],
        "T": x.T,
    }


def case_wide_dtypes_keep_their_precision(mx):
    double = mx.nd.array([1.0, 1e300], dtype="float64")
    long = mx.nd.array(np.array([2**53 + 1, -(2**40)], "int64"), dtype="int64")
    return [((double + 1e-12)[:1] - 1) * 1e12, double.log10(), long + mx.nd.ones_like(long), long.sum(), -long]


def case_narrow_dtypes_wrap_and_round(mx):
    byte = mx.nd.array([200, 100, 3], dtype="uint8")
    half = mx.nd.array([2048, 0.1], dtype="float16")
    return [byte + byte, byte - byte[::-1], byte * byte, half[:1] + 1 - half[:1], half[1:]]


def case_scalar_arithmetic_keeps_dtype(mx):
    results = {}
    for dtype in DTYPES:
        x = mx.nd.array([1, 4, 7], dtype=dtype)
        results[dtype] = [x + 2, 10 - x, x * 3, x / 2, 28 / x, x % 3, x**2]
    return results


def case_integer_arrays_with_fractions(mx):
    x, y = mx.nd.array([-7, 5, 9], dtype="int32"), mx.nd.array([2, 2, -4], dtype="int32")
    return [x * 0.5, x * 2.9, x + 1.5, x / 2, x / y, x % y, x.mean(), x > 4.5, x == 5.5]


def case_mixed_dtypes_are_refused(mx):
    single = counting(mx, 2)
    others = [counting(mx, 2, dtype=dtype) for dtype in ("float16", "float64", "int32")]
    return [
        [raises(lambda: single + other) for other in others],
        raises(lambda: mx.nd.dot(single, others[1])),
        raises(lambda: mx.nd.concat(single, others[2], dim=0)),
        raises(lambda: single + np.ones(2, "float32")),
        single * np.float64(2),
        single + np.int64(1),
    ]


def case_comparisons_keep_dtype(mx):
    compare = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
    results = {}
    for dtype in ("float32", "float64", "int32", "uint8"):
        x, y = mx.nd.array([1, 2, 3], dtype=dtype), mx.nd.array([[2], [3]], dtype=dtype)
        results[dtype] = [[f(x, y), f(x, 2), f(2, x)] for f in compare]
    return results


def case_astype(mx):
    x = mx.nd.array([-1.7, -0.5, 0.5, 2.9])
    return [
        x.astype("int32"),
        x.abs().astype(np.uint8),
        x.astype("float64"),
        mx.nd.cast(x, dtype="int64"),
        x.astype("float32") is x,
        x.astype("float32", copy=False) is x,
    ]


def case_full_reductions_have_shape_one(mx):
    x = counting(mx, 2, 3) + 1
    return [
        x.sum(),
        x.mean(),
        x.max(),
        x.min(),
        x.prod(),
        x.norm(),
        x.sum(axis=(0, 1)),
        x.sum(keepdims=True),
        x.sum(axis=()),
        x[0].argmax(axis=0),
        mx.nd.dot(x[0], x[1]),
        x[0][1],
        x[1, 2],
        x.sum().squeeze(),
        counting(mx, 30, dtype="uint8").sum(),
    ]


def case_broadcasting_operators(mx):
    a, b = counting(mx, 2, 1) - 3, counting(mx, 3) + 1
    return [
        a + b,
        a - b,
        a * b,
        a / b,
        a % b,
        b**a,
        2**b,
        7 % b,
        -a,
        abs(a),
        mx.nd.maximum(a, -2.5),
        mx.nd.minimum(2, b),
        mx.nd.power(b, 2),
        mx.nd.add(1, 2),
        raises(lambda: mx.nd.elemwise_add(a, b)),
        raises(lambda: b + counting(mx, 2)),
    ]


def case_methods(mx):
    x = counting(mx, 2, 3, 2)
    return [
        x.reshape(3, -1),
        x.reshape((0, -1)),
        x.reshape(shape=(-3, 0)),
        x.flatten(),
        x.transpose((2, 0, 1)),
        x.swapaxes(0, 1),
        x.expand_dims(-1).shape,
        x.clip(2, 5),
        x.flip(axis=1),
        x.split(2, axis=2),
        x[:1].broadcast_to((2, 3, 2)),
        x.slice_axis(axis=1, begin=1, end=None),
        x[0, 0].one_hot(3),
        x.reshape_like(mx.nd.zeros((6, 2))),
        mx.nd.moveaxis(x, 0, 2),
        mx.nd.concatenate([x, x[:1]]),
    ]


# Indexing


def case_get_basic(mx):
    x = counting(mx, 3, 4, 2)
    return [
        x[1],
        x[-1, 2],
        x[1:],
        x[:, 1],
        x[..., 0],
        x[::2, 3:0:-2],
        x[:, None, 1],
        x[0, 1, 1],
        x[1:99],
        x[-2:, -1:],
        x[np.int64(2)],
        raises(lambda: x[3]),
        raises(lambda: x[0, 0, 0, 0]),
    ]


def case_get_advanced(mx):
    x = counting(mx, 3, 4, 2)
    return [
        x[[2, 0]],
        x[[0, 2], [1, 3]],
        x[:, [3, 3, 0]],
        x[[0, 1], :, [1, 0]],
        x[np.array([[0], [2]]), np.array([1, 2])],
        x[1, [0, 2]],
        x[[-1]],
        x[[1], [2], [0]],
    ]


def case_get_with_ndarray_indices(mx):
    x = counting(mx, 4, 3)
    rows = mx.nd.array([3, 0, 3])
    return [x[rows], x[rows.astype("int64")], x[rows, mx.nd.arange(3)], x[:, mx.nd.array([2, 0])], x[rows[:1]]]


def case_comparison_as_index_is_not_a_mask(mx):
    x = mx.nd.array([10, 20, 30, 40])
    return [x[x > 25], mx.nd.contrib.boolean_mask(x, x > 25)]


def case_set_basic(mx):
    x, steps = mx.nd.zeros((3, 4)), []
    for key, value in [
        (np.s_[:], 1),
        (np.s_[1], mx.nd.arange(4)),
        (np.s_[:, 2], [7, 8, 9]),
        (np.s_[0, 0], -3),
        (np.s_[1:, :2], np.array([0.5, 1.5])),
        (np.s_[::2, ::-3], mx.nd.array([[20], [30]])),
        (np.s_[..., -1], 4),
        (np.s_[2, 1], mx.nd.array([99])),
        (np.s_[:], mx.nd.arange(4)),
    ]:
        x[key] = value
        steps.append(x.asnumpy())
    return steps


def case_set_advanced(mx):
    x, steps = mx.nd.zeros((3, 4)), []
    for key, value in [
        ([0, 2], 1),
        (([0, 1], [3, 2]), mx.nd.array([5, 6])),
        (np.s_[:, [1, 0]], np.arange(6).reshape(3, 2)),
        (mx.nd.array([1]), -1),
        ((mx.nd.arange(3), mx.nd.array([2, 0, 1])), 9),
    ]:
        x[key] = value
        steps.append(x.asnumpy())
    return steps


def case_set_converts_to_the_target_dtype(mx):
    x = mx.nd.zeros((3, 2), dtype="int32")
    x[0] = 2.7
    x[1] = mx.nd.array([1.9, -1.9])
    x[2] = np.array([3.5, 4.5])
    return [x, raises(lambda: x.__setitem__(0, mx.nd.ones(3, dtype="int32")))]


# Aliasing


def case_views_write_through(mx):
    views = {
        "row": lambda x: x[1],
        "rows": lambda x: x[1:3],
        "everything": lambda x: x[:],
        "element": lambda x: x[1, 2],
        "part of a row": lambda x: x[1, 1:3],
        "rows with all columns": lambda x: x[:2, :],
        "new axis": lambda x: x[None],
        "reshape": lambda x: x.reshape((2, 6)),
        "detach": lambda x: x.detach(),
        "same context": lambda x: x.as_in_context(mx.cpu()),
        "expand_dims inplace": lambda x: x.expand_dims(0, inplace=True),
        "view of a view": lambda x: x.reshape((6, 2))[1:4][2],
    }
    return {name: writes_through(mx, derive) for name, derive in views.items()}


def case_copies_do_not_write_through(mx):
    copies = {
        "column": lambda x: x[:, 1],
        "block": lambda x: x[:2, 1:3],
        "strided": lambda x: x[::2],
        "list": lambda x: x[[0, 1]],
        "T": lambda x: x.T,
        "flatten": lambda x: x.flatten(),
        "expand_dims": lambda x: x.expand_dims(0),
        "nd.reshape": lambda x: mx.nd.reshape(x, (2, 6)),
        "slice_axis": lambda x: x.slice_axis(0, 0, 2),
        "astype": lambda x: x.astype("float32"),
        "copy": lambda x: x.copy(),
        "nd.array": mx.nd.array,
        "identity": mx.nd.identity,
        "other context": lambda x: x.as_in_context(mx.cpu(1)),
        "deepcopy": copy.deepcopy,
    }
    return {name: writes_through(mx, derive) for name, derive in copies.items()}


def case_views_see_later_writes(mx):
    x = counting(mx, 3, 2)
    row, flat, column, doubled = x[1], x.reshape(-1), x[:, 0], x * 2
    x += 10
    seen = [row.asnumpy(), flat.asnumpy()]
    flat[2:5] = 0
    x[2][1] = -1
    return [seen, x, row, flat, column, doubled]


def case_inplace_operators(mx):
    x = counting(mx, 2, 3)
    alias, steps = x, []
    for update, operand in [
        (operator.iadd, 1),
        (operator.imul, mx.nd.array([1, 2, 3])),
        (operator.isub, mx.nd.array([[1], [2]])),
        (operator.itruediv, 4),
        (operator.imod, 1.5),
        (operator.ipow, 2),
    ]:
        x = update(x, operand)
        steps.append([x is alias, x.asnumpy(), alias.asnumpy()])
    return steps


def case_inplace_operators_on_parts(mx):
    x = counting(mx, 3, 3)
    x[0] += 10
    x[:, 1] *= -1
    x[[0, 2], [2, 0]] -= 100
    for row in x:
        row /= 2
    small = mx.nd.ones(3)
    return [x, raises(lambda: operator.iadd(small, x))]


def case_out_argument(mx):
    a, target = counting(mx, 2, 2), mx.nd.zeros((3, 2, 2))
    first = target[0]
    returned = mx.nd.dot(a, a, out=first)
    mx.nd.elemwise_add(a, a, out=target[2])
    mx.nd.square(a, out=a)
    halves = [mx.nd.zeros((2, 1)), mx.nd.zeros((2, 1))]
    mx.nd.split(a, num_outputs=2, axis=1, out=halves)
    return [returned is first, target, a, halves, raises(lambda: mx.nd.relu(a, out=mx.nd.zeros(3)))]


def case_copyto(mx):
    x, whole, target = counting(mx, 3) + 0.5, mx.nd.zeros(3, dtype="int32"), mx.nd.zeros((2, 3))
    returned = x.copyto(whole)
    x.copyto(target[1])
    moved = x.copyto(mx.cpu(1))
    x[:] = 0
    return [returned is whole, whole, target, moved, str(moved.context), raises(lambda: x.copyto(target))]


def case_numpy_sources_are_snapshots(mx):
    source = np.arange(1024, dtype="float32")
    made, assigned = mx.nd.array(source), mx.nd.zeros(1024)
    assigned[:] = source
    source[:] = -1
    return [made[:3], assigned[-3:], mx.nd.array(np.arange(6).reshape(2, 3).T[::-1])]


def case_asnumpy_is_a_private_writable_copy(mx):
    x = counting(mx, 4)
    first, second = x.asnumpy(), x.asnumpy()
    first[0] = 50
    x[1] = 60
    return [first, second, x, type(first) is np.ndarray, bool(first.flags.writeable)]


# Python protocols


def case_repr(mx):
    arrays = [counting(mx, 2, 3), counting(mx, 2, dtype="int32"), counting(mx, 3).sum(), mx.nd.ones(1, ctx=mx.cpu(1))]
    return [[repr(x), str(x)] for x in arrays] + [repr([mx.nd.array([0.25, -1.5])])]


def case_iteration_and_len(mx):
    matrix, vector = counting(mx, 3, 2), counting(mx, 2)
    left, right = vector
    return [list(matrix), left, right, len(matrix), sum(matrix), max(vector), list(reversed(vector))]


def case_truth_scalars_and_hashing(mx):
    one, many = mx.nd.array([[2.5]]), counting(mx, 2)
    return {
        "bool": [bool(one), bool(one * 0), bool(one > 3), raises(lambda: bool(many))],
        "asscalar": [one[0].asscalar(), type(one[0].asscalar()).__name__, raises(many.asscalar)],
        "int scalar": type(counting(mx, 1, dtype="int32").asscalar()).__name__,
        "hashed by identity": len({many, many, many.copy()}),
    }


def case_pickle(mx):
    x = counting(mx, 3, 2, dtype="float64")
    restored = pickle.loads(pickle.dumps({"whole": x, "row": x[1], "bytes": x.astype("uint8")}))
    restored["whole"][:] += 1
    return [x, restored]


# Files


def case_save_list(mx):
    mx.nd.save("list.nd", [counting(mx, 2, 3, dtype=dtype) for dtype in DTYPES])
    return [sha256("list.nd"), mx.nd.load("list.nd")]


def case_save_dict(mx):
    x = counting(mx, 3, 2)
    mx.nd.save("dict.nd", {"arg:weight": x, "aux:row": x[1], "a_count": counting(mx, 1, dtype="int64")})
    loaded = mx.nd.load("dict.nd")
    return [sha256("dict.nd"), list(loaded), loaded, mx.nd.load_frombuffer(Path("dict.nd").read_bytes())]


def case_save_single_array_and_bad_files(mx):
    mx.nd.save("one.nd", counting(mx, 2))
    mx.nd.save("none.nd", [])
    content = Path("one.nd").read_bytes()
    Path("cut.nd").write_bytes(content[:-12])
    Path("text.nd").write_bytes(b"this is not an array file at all")
    refused = [raises(lambda: mx.nd.load(name)) for name in ("cut.nd", "text.nd", "absent.nd")]
    return [content.hex(), sha256("none.nd"), mx.nd.load("one.nd"), mx.nd.load("none.nd"), refused]
