"""Damaged files, interrupted runs, mistakes and MXNet's bugs. "#N" is github.com/apache/mxnet/issues/N. Needs Linux."""

import os

import pytest
from faulting import SEARCH_PATH


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(SEARCH_PATH))
    monkeypatch.chdir(tmp_path)
