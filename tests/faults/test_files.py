"""Damaged files."""

import os
import pickle
import resource
from pathlib import Path

import numpy as np
import pytest
from faulting import (
    bound_module,
    fitted,
    flat,
    isolated,
    network,
    refused,
    same,
    start_params,
)

import mxlite as mx


def test_damaged_params_file_is_named():  # #16224
    bound_module().save_checkpoint("good", 1)
    assert same(flat(mx.model.load_checkpoint("good", 1)[1]), flat(start_params()))
    whole = Path("good-0001.params").read_bytes()
    page = b"<html><body>404: nothing here</body></html>"
    for content in (whole[: len(whole) // 2], whole[:-3], b"", page, Path("good-symbol.json").read_bytes()):
        Path("good-0002.params").write_bytes(content)
        with refused("good-0002.params"):
            mx.model.load_checkpoint("good", 2)


def test_damaged_symbol_file_is_named():
    bound_module().save_checkpoint("good", 1)
    assert mx.sym.load("good-symbol.json").list_arguments() == network().list_arguments()
    whole = Path("good-symbol.json").read_bytes()
    for content in (whole[: len(whole) // 2], b"", b'{"epochs": 3}', Path("good-0001.params").read_bytes()):
        Path("bad-symbol.json").write_bytes(content)
        with refused("bad-symbol.json"):
            mx.sym.load("bad-symbol.json")


def test_damaged_record_file_is_named():
    def read_all(name):
        return list(iter(mx.recordio.MXRecordIO(name, "r").read, None))

    records = [bytes([i]) * 100 for i in range(5)]
    writer = mx.recordio.MXRecordIO("good.rec", "w")
    for record in records:
        writer.write(record)
    writer.close()
    assert read_all("good.rec") == records
    whole = Path("good.rec").read_bytes()
    for content in (whole[:-30], whole[:-104], b"0\t1.0\tcat.jpg\n" * 8):
        Path("bad.rec").write_bytes(content)
        with refused("bad.rec"):
            read_all("bad.rec")


@isolated
def test_header_claiming_a_huge_size_costs_no_memory():
    mx.nd.save("good.params", {"w": mx.nd.ones((7,))})
    assert same(mx.nd.load("good.params")["w"], np.ones(7))
    whole = Path("good.params").read_bytes()
    seven = (7).to_bytes(8, "little")
    assert whole.count(seven) == 1
    damaged = [whole.replace(seven, length.to_bytes(8, "little")) for length in (2**28, 2**40)]
    damaged.append(whole[:16] + (4_000_000).to_bytes(8, "little") + whole[24:])  # the number of arrays
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    for content in damaged:
        Path("bad.params").write_bytes(content)
        with pytest.raises(Exception) as caught:
            mx.nd.load("bad.params")
        assert not isinstance(caught.value, MemoryError)
    grown = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak) / 1024
    assert grown < 200, f"a {len(whole)}-byte file took {grown:.0f} MB"


def test_loading_optimizer_states_runs_no_code_from_the_file():
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, ("marker",)

    module = fitted(optimizer="adam")
    module.save_optimizer_states("good.states")
    module.load_optimizer_states("good.states")
    Path("odd.states").write_bytes(pickle.dumps(MakesAFolder()))
    with pytest.raises(Exception):
        module.load_optimizer_states("odd.states")
    assert not Path("marker").exists()
