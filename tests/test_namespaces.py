"""Import paths, and what a name that mxlite lacks says."""

import importlib
import importlib.util
import pickle
import pkgutil
import subprocess
import sys
from types import ModuleType

import pytest

import mxlite as mx
from mxlite.compat import namespaces


def test_every_module_explains_a_name_that_it_lacks():
    names = [item.name for item in pkgutil.walk_packages(mx.__path__, "mxlite.") if "__main__" not in item.name]
    assert len(names) > 50
    for name in ["mxlite", *names]:
        with pytest.raises(AttributeError, match="docs/migrating.md"):
            importlib.import_module(name).no_such_thing  # noqa: B018


@pytest.mark.parametrize(
    ("statement", "error", "words"),
    [
        ("mx.metric.Acuracy", AttributeError, "Did you mean 'Accuracy'"),
        ("from mxlite import onnx", ImportError, "mxlite has no 'onnx'"),
        ("from mxlite.base import _LIB", ImportError, "mxlite.base has no '_LIB'"),
        ("import mxlite.rtc.cuda", ModuleNotFoundError, "mxlite has no 'rtc'"),
    ],
)
def test_each_way_of_asking_gets_its_usual_type_and_our_words(statement, error, words):
    with pytest.raises(error, match=f"{words}.*docs/migrating.md"):
        exec(statement)


def test_probing_for_a_name_does_not_raise():
    assert importlib.util.find_spec("mxlite.rtc") is None
    assert not hasattr(mx, "rtc")


def test_mxnets_inner_paths_give_what_their_package_has():
    assert importlib.import_module("mxlite.io.io").NDArrayIter is mx.io.NDArrayIter
    assert mx.nd.ndarray.zeros is mx.nd.zeros


def test_a_fault_in_a_modules_own_lookup_is_not_called_a_missing_name():
    module = ModuleType("mxlite.lazy")
    module.__getattr__ = lambda name: None.oops
    namespaces.guard(module)
    with pytest.raises(AttributeError, match="NoneType.*oops"):
        module.anything  # noqa: B018


def test_a_package_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(mx.metric)) is mx.metric


def test_a_short_name_is_no_import_path_and_says_so():
    with pytest.raises(ModuleNotFoundError, match="write `from mxlite import nd`"):
        importlib.import_module("mxlite.nd")


def test_a_star_import_and_completion_offer_what_is_not_imported_yet():
    program = "import mxlite; assert 'gluon' in dir(mxlite); from mxlite import *; gluon.nn.Dense, mod.Module, cpu"
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)
