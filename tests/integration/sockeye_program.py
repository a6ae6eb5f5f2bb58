"""A Sockeye user's run: train a model to reverse digits, and translate with it. It runs on MXNet too."""

import json
import random
import sys
import zlib
from pathlib import Path

COMMON = """--source train.src --target train.trg --validation-source dev.src --validation-target dev.trg --output model
    --use-cpu --disable-device-locking --batch-type sentence --batch-size 16 --max-seq-len 9 --bucket-width 3 --seed 1
    --num-layers 1 --num-embed 32 --optimizer adam --initial-learning-rate 0.01 --checkpoint-interval 50
    --max-updates 400 --decode-and-evaluate 8 --label-smoothing 0.1"""
TRANSFORMER = """--encoder transformer --decoder transformer --transformer-model-size 32 --transformer-attention-heads 2
    --transformer-feed-forward-num-hidden 64 --transformer-dropout-attention 0 --transformer-dropout-act 0
    --transformer-dropout-prepost 0"""
MODELS = {
    "transformer": TRANSFORMER,
    "rnn": "--encoder rnn --decoder rnn --rnn-num-hidden 32 --rnn-attention-type mlp --rnn-decoder-hidden-dropout 0",
    "cnn": "--encoder cnn --decoder cnn --cnn-num-hidden 32 --cnn-hidden-dropout 0",
}


def write_corpus():
    draw = random.Random(0)
    for part, count in (("train", 960), ("dev", 32)):
        lines = [draw.choices("0123456789", k=draw.randint(2, 7)) for _ in range(count)]
        Path(f"{part}.src").write_text("".join(" ".join(line) + "\n" for line in lines))
        Path(f"{part}.trg").write_text("".join(" ".join(line[::-1]) + "\n" for line in lines))


def draw_by_name(initializer, name, array):
    """Give every library the same starting weights."""
    import numpy as np

    bound = (6 / (array.shape[0] + array.size / array.shape[0])) ** 0.5
    array[:] = np.random.RandomState(zlib.crc32(name.encode())).uniform(-bound, bound, array.shape)


def main(model):
    # Sockeye 1 starts its workers' server before anything imports mxnet.
    import sockeye.train  # noqa: I001
    import sockeye.translate
    import mxnet as mx

    mx.init.Xavier._init_weight = mx.init.Normal._init_weight = mx.init.Orthogonal._init_weight = draw_by_name
    write_corpus()
    sys.argv[1:] = f"{COMMON} {MODELS[model]}".split()
    sockeye.train.main()
    sys.argv[1:] = ["--models", "model", "--use-cpu", "--input", "dev.src", "--output", "dev.out", "--batch-size", "8"]
    sockeye.translate.main()
    rows = [
        dict(item.split("=") for item in line.split()[1:]) for line in Path("model/metrics").read_text().splitlines()
    ]
    found, wanted = (Path(name).read_text().splitlines() for name in ("dev.out", "dev.trg"))
    report = {
        "library": mx.__name__,
        "perplexities": [round(float(row["perplexity-train"]), 4) for row in rows],
        "bleu": max(float(row.get("bleu-val", -1)) for row in rows),
        "right": sum(map(str.__eq__, found, wanted)) / len(wanted),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main(sys.argv[1])
