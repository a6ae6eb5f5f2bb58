import collections

import pytest

import mxlite as mx
from mxlite.contrib import text
from mxlite.contrib.text.embedding import CompositeEmbedding, CustomEmbedding
from mxlite.contrib.text.vocab import Vocabulary

COUNTS = collections.Counter(a=1, d=2, b=2, c=3)
PLAIN = "a 1 2\nb 3 4\ncafé 5 6\n"


@pytest.fixture
def write(tmp_path):
    def write(content, encoding="utf-8", name="vectors.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content.encode(encoding))
        return tmp_path / name

    return write


def table(embedding):
    return dict(zip(embedding.idx_to_token, embedding.idx_to_vec.asnumpy().tolist(), strict=True))


def test_tokens_are_counted_between_regular_expressions():
    counter = collections.Counter(a=1)
    assert text.utils.count_tokens_from_str("A b,,a;c", "[ ,]", ";", True, counter) is counter
    assert counter == {"a": 3, "b": 1, "c": 1}


@pytest.mark.parametrize(
    "options, tokens",
    [
        ({}, "<unk> c b d a"),
        ({"min_freq": 2}, "<unk> c b d"),
        ({"most_freq_count": 2, "reserved_tokens": ["c"]}, "<unk> c b d"),
    ],
)
def test_a_vocabulary_ranks_tokens_by_count_and_then_by_name(options, tokens):
    vocabulary = Vocabulary(COUNTS, **options)
    assert vocabulary.idx_to_token == tokens.split()
    assert vocabulary.to_tokens(vocabulary.to_indices(["b", "z"])) == ["b", "<unk>"] and vocabulary.to_indices("c") == 1


@pytest.mark.parametrize(
    "content, encoding, options",
    [
        (PLAIN, "utf-8", {}),
        ("3 2\n" + PLAIN.replace("\n", " \r\n") + "\n", "utf-8-sig", {}),
        (PLAIN, "utf-16", {}),
        (PLAIN.replace(" ", "\t"), "mac-roman", {"elem_delim": "\t", "encoding": "mac-roman"}),
    ],
)
def test_a_file_gives_its_vectors_however_it_was_saved(content, encoding, options, write):
    found = table(CustomEmbedding(write(content, encoding), **options))
    assert found == {"<unk>": [0, 0], "a": [1, 2], "b": [3, 4], "café": [5, 6]}


def test_reserved_tokens_do_not_shift_the_vectors(write):
    found = table(
        CustomEmbedding(write("a 1\n"), reserved_tokens=["<pad>"], init_unknown_vec=lambda shape: -mx.nd.ones(shape))
    )
    assert found == {"<unk>": [-1], "<pad>": [-1], "a": [1]}


def test_the_first_of_a_repeated_tokens_vectors_counts(write):
    with pytest.warns(UserWarning, match="repeats 1 tokens"):
        assert table(CustomEmbedding(write(PLAIN + "a 9 9\n")))["a"] == [1, 2]


def test_a_vocabulary_chooses_the_rows_and_a_composite_joins_them(write, tmp_path):
    write(PLAIN + "<unk> 7 7\n", name="glove/glove.6B.50d.txt")
    vocabulary = Vocabulary(COUNTS, 2)
    glove = text.embedding.create(
        "GloVe", pretrained_file_name="glove.6B.50d.txt", embedding_root=tmp_path, vocabulary=vocabulary
    )
    assert table(glove) == {"<unk>": [7, 7], "c": [7, 7], "b": [3, 4]}
    joined = CompositeEmbedding(vocabulary, [glove, CustomEmbedding(write("c 1\n"))])
    assert table(joined) == {"<unk>": [7, 7, 0], "c": [7, 7, 1], "b": [3, 4, 0]} and joined.vec_len == 3


@pytest.mark.parametrize("numpy", [False, True])
def test_vectors_are_looked_up_and_replaced_by_token(numpy, write):
    with mx.util.np_shape(numpy), mx.util.np_array(numpy):
        embedding = CustomEmbedding(write(PLAIN))
        embedding.update_token_vectors("b", mx.nd.array([8, 9]))
        assert embedding.get_vecs_by_tokens(["B", "z"], lower_case_backup=True).asnumpy().tolist() == [[8, 9], [0, 0]]
        found = embedding.get_vecs_by_tokens("a")
    assert found.asnumpy().tolist() == [1, 2] and isinstance(found, mx.np.ndarray) == numpy


@pytest.mark.parametrize(
    "action, error, words",
    [
        (lambda write: Vocabulary(COUNTS, reserved_tokens=["<unk>"]), AssertionError, "distinct"),
        (lambda write: Vocabulary(COUNTS, min_freq=0), AssertionError, "min_freq"),
        (lambda write: Vocabulary(["a"]), AssertionError, "Counter"),
        (lambda write: Vocabulary(COUNTS).to_tokens([-1]), ValueError, "from 0 to 4"),
        (lambda write: CustomEmbedding(write("")), ValueError, "no vectors"),
        (lambda write: CustomEmbedding(write("a,1,2\n")), ValueError, "separated by ' '"),
        (lambda write: CustomEmbedding(write(PLAIN + "z 1\n")), AssertionError, "line 4: 'z' has 1 numbers"),
        (lambda write: CustomEmbedding(write(PLAIN + "z 1 x\n")), ValueError, "line 4"),
        (lambda write: CustomEmbedding(write(PLAIN), encoding="ascii"), ValueError, "not in the encoding"),
        (
            lambda write: CustomEmbedding(write(PLAIN)).update_token_vectors("z", mx.nd.ones(2)),
            ValueError,
            "not listed",
        ),
        (lambda write: CustomEmbedding(write(PLAIN)).update_token_vectors("a", mx.nd.ones(3)), ValueError, "shape"),
        (lambda write: text.embedding.get_pretrained_file_names("glov"), KeyError, "Did you mean 'glove'"),
        (lambda write: text.embedding.GloVe("glove.6B.55d.txt"), KeyError, "Did you mean"),
        (lambda write: text.embedding.FastText(embedding_root=write("").parent), mx.MXNetError, "downloads no"),
    ],
)
def test_mistakes_are_named(action, error, words, write):
    with pytest.raises(error, match=words):
        action(write)
