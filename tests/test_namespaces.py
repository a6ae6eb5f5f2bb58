"""Import paths, and what a name that mxlite lacks says."""

import importlib
import importlib.util
import math
import pickle
import pkgutil
import subprocess
import sys
from pathlib import Path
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
        ("mx.metric.Acuracy", AttributeError, "Did you mean 'Accuracy'.*docs/migrating.md"),
        ("from mxlite import rtc", ImportError, "'rtc'"),
        ("from mxlite.base import _LIB", ImportError, "'_LIB'"),
        ("import mxlite.rtc.cuda", ModuleNotFoundError, "mxlite.rtc"),
    ],
)
def test_each_way_of_asking_gets_its_usual_error(statement, error, words):
    with pytest.raises(error, match=words):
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


def test_pickles_of_the_first_release_find_their_classes():
    descs, layer, loss = pickle.loads((Path(__file__).parent / "fixtures" / "objects-mxlite-0.1.pickle").read_bytes())
    assert descs == [mx.io.DataDesc("data", (2, 3))] and descs[0].layout == "NC"
    states = layer(mx.nd.ones((1, 2, 3)))
    assert states.shape == (1, 2, 2)
    assert loss(states[0], mx.nd.zeros(2)).asnumpy() == pytest.approx([math.log(2)] * 2)


def test_the_top_level_has_only_files_that_mxnet_has():
    files = """
        __init__ __main__ attribute autograd base callback context error executor_manager libinfo log lr_scheduler misc
        model monitor name random recordio registry runtime util
    """
    assert {path.stem for path in Path(mx.__file__).parent.glob("*.py")} <= set(files.split())


def test_a_star_import_and_completion_offer_what_is_not_imported_yet():
    program = "import mxlite; assert 'gluon' in dir(mxlite); from mxlite import *; gluon.nn.Dense, mod.Module, cpu"
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)
