"""Encoding sentences, and batching them by length."""

import random

import numpy as np
import pytest

import mxlite as mx
from mxlite.rnn import BucketSentenceIter, encode_sentences

SENTENCES = [[number] * length for number, length in enumerate([2, 2, 3, 3, 3, 5, 1, 7, 2, 2, 4], 1)]


def rows(batches):
    return [batch.data[0].asnumpy().tolist() for batch in batches]


def test_new_vocabulary_skips_the_padding_label():
    assert encode_sentences(["ab", "ca"], invalid_label=1) == ([[0, 2], [3, 0]], {"\n": 1, "a": 0, "b": 2, "c": 3})


def test_unknown_tokens_share_one_free_number_or_are_refused():
    assert encode_sentences(["abc"], {"a": 0}, unknown_token="?") == ([[0, 1, 1]], {"a": 0, "?": 1})
    with pytest.raises(mx.MXNetError, match="'b' is not in the vocabulary"):
        encode_sentences(["abc"], {"a": 0})


def test_seeded_order_is_mxnets(caplog):
    random.seed(1)
    np.random.seed(1)
    batches = BucketSentenceIter(SENTENCES, 2, buckets=[2, 3])
    assert rows(batches) == [[[10, 10], [1, 1]], [[3, 3, 3], [5, 5, 5]], [[7, -1], [2, 2]]]
    assert "Dropped 3 sentences" in caplog.text


def test_labels_are_the_next_tokens_in_the_layout_and_dtype():
    batches = BucketSentenceIter([[1, 2, 3]], 1, buckets=[9, 4], invalid_label=0, layout="TN", dtype="int32")
    (batch,) = batches
    assert batch.bucket_key == batches.default_bucket_key == 4
    assert batch.provide_label == batches.provide_label == [("softmax_label", (4, 1))]
    np.testing.assert_array_equal(batch.label[0].asnumpy(), np.array([[2], [3], [0], [0]], "int32"), strict=True)


def test_saved_state_resumes_within_an_epoch():
    first, second = (BucketSentenceIter(SENTENCES, 2, buckets=[2, 7]) for _ in range(2))
    next(first)
    second.set_state(first.get_state())
    remaining = rows(first)
    assert len(remaining) == 4 and rows(second) == remaining
    with pytest.raises(mx.MXNetError, match="other sentences"):
        BucketSentenceIter(SENTENCES, 3).set_state(first.get_state())


def test_buckets_that_hold_nothing_are_refused():
    with pytest.raises(mx.MXNetError, match="None of the 11 sentences fits"):
        BucketSentenceIter(SENTENCES[:1] * 11, 8, buckets=[1])


@pytest.mark.parametrize(("buckets", "start"), [(None, BucketSentenceIter.reset), ([2, 4, 7], mx.io.rewind)])
def test_default_buckets_and_scoring_serve_every_sentence(buckets, start):
    batches = BucketSentenceIter(SENTENCES, 3, buckets)
    start(batches)
    found = [row[row > 0].tolist() for batch in batches for row in batch.data[0].asnumpy()[: 3 - batch.pad]]
    assert sorted(found) == SENTENCES


def test_large_tokens_need_a_dtype_that_holds_them():
    with pytest.raises(mx.MXNetError, match="dtype='int64'"):
        BucketSentenceIter([[20_000_001]], 1)
    batches = BucketSentenceIter([[20_000_001]], 1, dtype="int64")
    assert (batches.provide_data[0].dtype, rows(batches)) == (np.int64, [[[20_000_001]]])
