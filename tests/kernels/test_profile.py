"""`pk.profile()`."""

import json
import time

import numpy as np
import pytest

import granum as pk


@pytest.mark.oclgrind
def test_a_profile_agrees_with_the_counters(tmp_path):
    @pk.workunit
    def profiled(i, x):
        x[i] += 0.625

    view, before, start = pk.array(np.ones(64)), pk.stats(), time.perf_counter()
    with pk.profile() as outer:
        pk.parallel_for(64, profiled, x=view)
        with pk.profile() as inner:
            pk.parallel_for(64, profiled, x=view)
            pk.parallel_for(64, profiled, x=view)
        assert view[0] == 2.875
    elapsed, after = time.perf_counter() - start, pk.stats()
    pk.parallel_for(64, profiled, x=view)

    kernel = outer.kernels[0]
    assert (kernel.name, kernel.calls) == ("profiled", 3)
    assert 0 < kernel.device_seconds < elapsed and 0 < kernel.compile_seconds < elapsed
    for name in "bytes_to_device", "bytes_to_host":
        assert sum(getattr(total, name) for total in outer.kernels) == after[name] - before[name]
    assert [(total.calls, total.compile_seconds) for total in inner.kernels] == [(2, 0)]
    assert str(outer).splitlines()[1].split()[:2] == ["profiled", "3"]

    outer.export(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    starts = [event["ts"] for event in events if event.get("cat") == "launch"]
    assert len(starts) == 3 and starts == sorted(starts)
