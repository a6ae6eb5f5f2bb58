import logging
import runpy
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name):
    return runpy.run_path(str(EXAMPLES / name), run_name="__main__")


def test_accumulation_equals_the_large_batch():
    assert max(run("accumulate.py")["differences"]) < 1e-5


def test_the_new_head_learns_its_task():
    assert run("fine_tune.py")["accuracy"] > 0.9


def test_the_click_model_learns_what_no_linear_one_can(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["click_model.py"])
    monkeypatch.setattr(logging, "basicConfig", lambda **options: None)
    assert run("click_model.py")["accuracy"] > 0.9
