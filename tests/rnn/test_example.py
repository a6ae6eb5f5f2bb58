"""The language-model example."""

import runpy
from pathlib import Path


def test_bucketed_lstm_predicts_held_out_text_better_than_word_counts():
    main = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "bucketed_lstm.py"))["main"]
    perplexity, baseline = main(["--buckets", "10", "14", "--words", "200", "--hidden", "32", "--epochs", "3"])
    assert perplexity < 0.9 * baseline
