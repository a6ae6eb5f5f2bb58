"""Train a word-level language model on sentences of many lengths: `python examples/bucketed_lstm.py`.

The default text is the Python language reference as `help()` shows it, which ships with Python. It is copyright the
Python Software Foundation, under the PSF License. `--text FILE` takes any other.
"""

import argparse
import collections
import logging
import random
import re
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np

import mxlite as mx

PADDING = 0


def read_sentences(path: Path | None, longest: int) -> list[list[str]]:
    """Return the text's distinct sentences that fit a bucket, as lists of words between two marks."""
    text = path.read_text(encoding="utf-8") if path else "\n\n".join(topics.values())
    found = {tuple(re.findall(r"\w+", part)) for part in re.split(r"[.!?]\s|\n\n", text.lower())}
    return [["<s>", *words, "</s>"] for words in sorted(found) if 4 <= len(words) <= longest - 2]


def language_model(words: int, hidden: int, layers: int):
    """Return the function that builds the network for one bucket. All buckets share their weights, by name."""
    cell = mx.rnn.FusedRNNCell(hidden, num_layers=layers, dropout=0.3)

    def sym_gen(length: int):
        net = mx.sym.Embedding(mx.sym.var("data"), input_dim=words, output_dim=hidden, name="embed")
        net, _ = cell.unroll(length, net, merge_outputs=True)
        net = mx.sym.Dropout(net.reshape((-1, hidden)), p=0.3)
        net = mx.sym.FullyConnected(net, num_hidden=words, name="scores")
        label = mx.sym.var("softmax_label").reshape((-1,))
        net = mx.sym.SoftmaxOutput(net, label, use_ignore=True, ignore_label=PADDING, name="softmax")
        return net, ["data"], ["softmax_label"]

    return sym_gen


def word_count_perplexity(train: list[list[int]], held_out: list[list[int]]) -> float:
    """Return the perplexity to beat: that of guessing each word by its frequency, with no regard to context."""
    counts = collections.Counter(word for sentence in train for word in sentence[1:])
    chances = np.array([counts[word] or 1 for sentence in held_out for word in sentence[1:]]) / counts.total()
    return float(np.exp(-np.log(chances).mean()))


def main(argv: list[str] | None = None) -> tuple[float, float]:
    """Train, and return the held-out perplexity of the network and that of word counts."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--text", type=Path, help="a UTF-8 file to learn from")
    parser.add_argument("--buckets", type=int, nargs="+", default=[12, 20, 32], help="the padded lengths")
    parser.add_argument("--words", type=int, default=1000, help="the size of the vocabulary")
    parser.add_argument("--hidden", type=int, default=128)
    parser.add_argument("--layers", type=int, default=1)
    parser.add_argument("--epochs", type=int, default=6)
    args = parser.parse_args(argv)
    for seed in (random.seed, np.random.seed, mx.random.seed):
        seed(0)

    sentences = read_sentences(args.text, max(args.buckets))
    random.shuffle(sentences)
    split = len(sentences) * 9 // 10
    common = collections.Counter(word for sentence in sentences[:split] for word in sentence).most_common(args.words)
    vocab = {word: number for number, word in enumerate(["<pad>", "<unk>", *dict(common)])}
    coded, _ = mx.rnn.encode_sentences(sentences, vocab, invalid_label=PADDING, unknown_token="<unk>")
    train, held_out = (
        mx.rnn.BucketSentenceIter(part, batch_size=16, buckets=args.buckets, invalid_label=PADDING)
        for part in (coded[:split], coded[split:])
    )

    module = mx.mod.BucketingModule(language_model(len(vocab), args.hidden, args.layers), train.default_bucket_key)
    metric = mx.metric.Perplexity(ignore_label=PADDING)
    module.fit(
        train,
        held_out,
        eval_metric=metric,
        optimizer="adam",
        optimizer_params={"learning_rate": 0.01},
        initializer=mx.init.Xavier(),
        num_epoch=args.epochs,
    )
    perplexity, baseline = module.score(held_out, metric)[0][1], word_count_perplexity(coded[:split], coded[split:])
    print(f"Held-out perplexity: {perplexity:.1f}. Word counts alone give {baseline:.1f}.")
    return perplexity, baseline


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    main()
