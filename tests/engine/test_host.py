"""What the engine changes in the process that it runs in, and what it leaves alone."""

import contextlib
import os
import platform
import subprocess
import sys
import types
from pathlib import Path

import jax
import pytest
import threadpoolctl

import mxlite as mx
from mxlite import engine
from mxlite.engine.host import allocator, threads

on_glibc = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the settings are glibc's")


def printed(code, **settings):
    return subprocess.check_output([sys.executable, "-c", code], env={**os.environ, **settings})


@on_glibc
@pytest.mark.parametrize("mode", ["never", "always"])
def test_freed_memory_is_kept_unless_that_is_turned_off(mode):
    # Now and then the heap grows instead, so it is the best step that counts. The array is too large for the arena of
    # the thread that runs a compiled program.
    code = (
        "import mxlite as mx, resource; x = mx.nd.ones((4096, 5000)) + 0\n"
        "def faults(): (x * 2).wait_to_read(); return resource.getrusage(0).ru_minflt\n"
        "counts = [faults() for _ in range(25)]; print(min(b - a for a, b in zip(counts, counts[1:])))"
    )
    kept, returned = (int(printed(code, MXLITE_KEEP_MEMORY=setting, MXLITE_COMPILE=mode)) for setting in "10")
    assert kept < 30 < returned


@on_glibc
def test_a_loop_fills_the_holes_that_a_compile_leaves_until_the_next_compile():
    code = """
import ctypes
import mxlite as mx
from mxlite.engine import policy

class Statistics(ctypes.Structure):
    _fields_ = [("arena", ctypes.c_int), ("holes", ctypes.c_int), ("others", ctypes.c_int * 8)]

def holes_after(size, steps):
    for _ in range(steps):
        mx.nd.ones(size).exp().wait_to_read()
    print(libc.mallinfo().holes)

libc = ctypes.PyDLL(None)
libc.mallinfo.restype = Statistics
holes_after(1, 1)
kept = [bytearray(size) for size in range(600, 3600) for _ in range(4)][::2]
holes_after(1, 5)
holes_after(1, policy.RUNS_BEFORE_TIDYING)
holes_after(2, 1)
"""
    _, before, filled, opened = map(int, printed(code, MXLITE_COMPILE="always").split())
    assert min(before, opened) > 3000 > 500 > filled


def test_filling_holes_ends_under_an_allocator_that_never_gives_blocks_in_a_row(monkeypatch):
    monkeypatch.setattr(allocator, "_MOST_FILLED", 2**16)
    heap, sizes = allocator.Heap(), []
    heap._libc = types.SimpleNamespace(malloc=lambda size: sizes.append(size) or 2**40 - 8192 * len(sizes))
    heap.fill_holes()
    assert 2**18 < sum(sizes) < 2**19


@pytest.mark.skipif(sys.platform != "linux" or os.sched_getscheduler(0) != os.SCHED_OTHER, reason="Linux's scheduler")
def test_only_the_arithmetic_threads_are_marked_as_batch_work(compiled):
    (mx.nd.ones(3) + 1).asnumpy()
    marked = []
    for task in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):  # an earlier test's thread has just ended
            if os.sched_getscheduler(int(task.name)) == os.SCHED_BATCH:
                marked.append((task / "comm").read_text())
    assert marked and all("XLAEigen" in name for name in marked)


@pytest.mark.skipif(sys.platform != "linux", reason="Linux's scheduler")
def test_the_threads_can_be_left_alone():
    code = (
        "import mxlite as mx, os; (mx.nd.ones(3) + 1).asnumpy()\n"
        "print(os.SCHED_BATCH in [os.sched_getscheduler(int(task)) for task in os.listdir('/proc/self/task')])"
    )
    env = {**os.environ, "MXLITE_BATCH_THREADS": "0", "MXLITE_COMPILE": "always"}
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True).strip() == "False"


def test_waitall_waits_for_the_engines_arrays_and_not_the_host_programs(compiled, monkeypatch):
    theirs, ours, awaited = jax.numpy.ones(3) + 1, mx.nd.ones(3) + 1, []
    monkeypatch.setattr(type(theirs), "block_until_ready", lambda array: awaited.append(id(array)))
    mx.nd.waitall()
    assert id(ours.value.data) in awaited and id(theirs) not in awaited


def test_the_bulk_size_is_handed_back():
    before = engine.set_bulk_size(7)
    with engine.bulk(3):
        assert engine.set_bulk_size(3) == 3
    assert engine.set_bulk_size(before) == 7


def test_the_disk_cache_works_beside_jaxs_own(tmp_path):
    code = "import mxlite as mx; print(int(mx.nd.exp(mx.nd.zeros(5)).asnumpy().sum()))"
    env = {**os.environ, "MXLITE_COMPILE": "always", "MXLITE_CACHE_DIR": str(tmp_path / "own")}
    env |= {"JAX_COMPILATION_CACHE_DIR": str(tmp_path / "jax"), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    for _ in range(3):
        assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True).strip() == "5"


def test_brief_products_stay_on_one_thread_and_the_setting_is_put_back():
    def counts():
        return {library["num_threads"] for library in threadpoolctl.threadpool_info() if library["user_api"] == "blas"}

    with threadpoolctl.threadpool_limits(2, "blas"):
        before = counts()
        inner = threads.on_one_thread(counts)
        assert min(threads.on_one_thread(lambda: inner() | counts())()) == 1
        with engine.compiling("never"):
            assert mx.nd.dot(mx.nd.ones((99, 99)), mx.nd.ones((99, 99))).asnumpy().min() == 99
        assert counts() == before
