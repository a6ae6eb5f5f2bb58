"""Compiler options, the disk cache, and the warning for loops that keep compiling."""

import os
import stat
import warnings

import pytest

import mxlite as mx
from mxlite import engine
from mxlite.engine import run, schedule
from mxlite.engine.compile import disk_cache, log, options, program

pytestmark = pytest.mark.usefixtures("compiled")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MXLITE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def was_cached(size=3):
    """Compute something as a new process would, and say whether the disk had its program."""
    mx.nd.waitall()
    program.program_for.cache_clear()
    schedule.schedule_for.cache_clear()
    assert mx.nd.full(size, 4).sqrt().asnumpy().tolist() == [2] * size
    return engine.compiles.latest[-1].cached


def test_a_second_run_loads_its_programs_from_a_private_folder(cache):
    assert [was_cached(), was_cached(), was_cached(size=4)] == [False, True, False]
    assert [stat.S_IMODE(path.stat().st_mode) for path in (cache, *cache.iterdir())] == [0o700, 0o600, 0o600]


def test_programs_that_differ_only_in_an_unused_input_have_entries_of_their_own(cache):
    for width in (3, 4):
        spread = mx.nd.broadcast_like(mx.nd.ones((2, 1)), mx.nd.ones((2, width)), lhs_axes=(1,), rhs_axes=(0,))
        assert spread.asnumpy().tolist() == [[1, 1], [1, 1]]


def test_the_cache_can_be_turned_off(cache, monkeypatch):
    monkeypatch.setenv("MXLITE_CACHE", "0")
    assert [was_cached(), was_cached(), cache.exists()] == [False, False, False]


def test_a_damaged_entry_is_compiled_again_and_replaced(cache):
    was_cached()
    [entry] = cache.iterdir()
    entry.write_bytes(entry.read_bytes()[:-20] + bytes(20))
    assert [was_cached(), was_cached()] == [False, True]


def test_a_folder_that_others_can_write_to_is_not_used(cache):
    was_cached()
    cache.chmod(0o777)
    assert not was_cached()


def test_a_folder_that_cannot_be_made_is_no_error(cache):
    cache.write_text("a file")
    assert [was_cached(), was_cached()] == [False, False]


def test_the_entries_used_longest_ago_make_room(cache, monkeypatch):
    was_cached()
    [oldest] = cache.iterdir()
    os.utime(oldest, (0, 0))
    (cache / "notes.txt").write_text("not an entry")
    monkeypatch.setattr(disk_cache, "MAX_BYTES", oldest.stat().st_size * 3)
    monkeypatch.setattr(disk_cache, "_allowance", 0)
    for size in range(4, 9):
        was_cached(size)
    assert sum(path.stat().st_size for path in cache.glob("*.xla")) <= disk_cache.MAX_BYTES
    assert [oldest.exists(), (cache / "notes.txt").exists(), was_cached(8)] == [False, True, True]


def test_an_option_that_the_compiler_does_not_know_is_left_out(cache, monkeypatch):
    monkeypatch.setitem(options._CPU_OPTIONS, "xla_cpu_of_another_version", True)
    assert [was_cached(), was_cached()] == [False, True]


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (lambda i: mx.nd.ones(100 + i).cbrt(), r"cbrt compiled 4 times.*shapes keep changing.*\[102\] to.*\[103\]"),
        (lambda i: mx.nd.ones(2) ** (2.25 + i), "attributes or the graph behind _power_scalar differ"),
    ],
)
def test_a_loop_that_keeps_compiling_gets_one_warning_with_the_cause(step, cause, monkeypatch):
    monkeypatch.setattr(run, "compiles", log.CompileLog())
    monkeypatch.setattr(log, "ROUNDS_BEFORE_WARNING", 4)
    with pytest.warns(UserWarning, match=cause) as caught:
        for i in range(7):
            step(i).asnumpy()
    assert [warning.filename for warning in caught] == [__file__]


def test_many_shapes_in_one_pass_get_no_warning(monkeypatch):
    monkeypatch.setattr(run, "compiles", log.CompileLog())
    monkeypatch.setattr(log, "ROUNDS_BEFORE_WARNING", 4)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        layers = [mx.nd.ones(200 + i).cbrt() for i in range(7)]
        layers[-1].asnumpy()
    assert not caught
