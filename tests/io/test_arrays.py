"""What NDArrayIter and PrefetchingIter serve, and what their subclasses can change."""

import collections
import pickle

import numpy as np
import pytest
import scipy.sparse

import mxlite as mx

ROWS = np.arange(7.0)
IDS = np.arange(20_000_000, 20_000_004)


def served(iterator, part="data"):
    found = np.concatenate([getattr(batch, part)[0].asnumpy() for batch in iterator]).tolist()
    iterator.reset()
    return found


def test_list_of_twelve_arrays_keeps_its_order_and_its_names():
    batch = next(mx.io.NDArrayIter([np.full(1, number) for number in range(12)]))
    assert [array.asscalar() for array in batch.data] == list(range(12))
    assert [desc.name for desc in batch.provide_data] == [f"_{number}_data" for number in range(12)]


@pytest.mark.parametrize("kind", ["int", "float", "list", "sparse", "frame", "disk"])
def test_large_whole_numbers_are_not_rounded(kind, tmp_path):
    np.save(tmp_path / "ids.npy", IDS)
    ids = {
        "int": lambda: IDS,
        "float": lambda: np.column_stack([IDS, IDS / 7]),
        "list": IDS.tolist,
        "sparse": lambda: scipy.sparse.csr_matrix(IDS[:, None]),
        "frame": lambda: pytest.importorskip("pandas").DataFrame({"id": IDS, "x": 0.5}),
        "disk": lambda: np.load(tmp_path / "ids.npy", mmap_mode="r"),
    }[kind]()
    with pytest.raises(mx.MXNetError, match="20000001, which float32 would round to 20000000.*int64"):
        next(mx.io.NDArrayIter(ids, batch_size=4))


def test_the_ways_out_for_large_numbers_work():
    assert served(mx.io.NDArrayIter(mx.nd.array(IDS, dtype="int64"), batch_size=2)) == IDS.tolist()
    for quantities in (IDS.astype("float32"), IDS + 0.5, IDS * 1e20, IDS * 0 + 2**30):
        assert served(mx.io.NDArrayIter(quantities, batch_size=2)) == quantities.astype("float32").tolist()


def test_later_writes_are_served_unless_shuffling(tier):
    targets = mx.nd.zeros(7)
    plain, shuffled = (mx.io.NDArrayIter(ROWS, targets, shuffle=shuffle) for shuffle in (False, True))
    for step in (1, 2):
        targets += 1
        assert (served(plain, "label"), served(shuffled, "label")) == ([step] * 7, [0] * 7)
    plain.data_list[0][:] = 5
    assert served(plain) == served(pickle.loads(pickle.dumps(plain))) == [5] * 7


def test_assigned_arrays_stand_in_the_epochs_order():
    batches = mx.io.NDArrayIter(ROWS, ROWS, shuffle=True)
    batches.label = [("softmax_label", -batches.data[0][1])]
    for _ in range(3):
        assert batches.data[0][1].asnumpy().tolist() == [-batch.label[0].asscalar() for batch in batches]
        batches.reset()


def test_subclass_may_serve_other_rows_in_each_epoch():
    class Shrinking(mx.io.NDArrayIter):
        def reset(self):
            self.data = [(name, array[1:]) for name, array in self.data]
            self.label = [(name, array[1:]) for name, array in self.label]
            super().reset()

    batches = Shrinking(ROWS, -ROWS)
    assert (served(batches), served(batches, "label")) == ([1, 2, 3, 4, 5, 6], [-2, -3, -4, -5, -6])
    batches.num_data = 2
    assert served(batches) == [3, 4]


@pytest.mark.parametrize("method", ["_getdata", "_batchify"])
@pytest.mark.parametrize("handle", ["pad", "roll_over"])
def test_subclass_may_change_what_is_read(method, handle):
    def negated(self, *arguments, **options):
        return [-array for array in getattr(mx.io.NDArrayIter, method)(self, *arguments, **options)]

    found = []
    for kind in (mx.io.NDArrayIter, type("Negated", (mx.io.NDArrayIter,), {method: negated})):
        np.random.seed(0)
        batches = kind(ROWS, batch_size=3, shuffle=True, last_batch_handle=handle)
        found.append(served(batches) + served(batches))
    assert found[1] == [-value for value in found[0]]


def test_subclass_may_shuffle_and_move_in_its_own_way():
    class Reversed(mx.io.NDArrayIter):
        def _shuffle_data(self):
            self.data = [(name, mx.nd.flip(array, 0)) for name, array in self.data]

        def iter_next(self):
            self.cursor += self.batch_size
            return self.cursor < self.num_data

    assert served(Reversed(ROWS, batch_size=3, shuffle=True, last_batch_handle="discard")) == [6, 5, 4, 3, 2, 1]


def test_prefetching_keeps_a_batch_whose_array_is_written_again():
    class Reusing(mx.io.DataIter):
        provide_data, provide_label, array = [("data", (1,))], [], mx.nd.zeros(1)

        def next(self):
            if self.array.asscalar() == 3:
                raise StopIteration
            self.array += 1
            return collections.namedtuple("Plain", "data label pad index")([self.array], [], 0, None)

    class Renamed(mx.io.PrefetchingIter):
        provide_data = [("other", (1,))]

    found = [(batch.data[0].asscalar(), batch.provide_data[0][0]) for batch in list(Renamed(Reusing()))]
    assert found == [(1, "other"), (2, "other"), (3, "other")]
