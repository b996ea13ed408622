"""The disk cache, as whole programs meet it. crates/store has the tests that need no driver."""

import json
import shutil
import sys

import pytest

pytestmark = pytest.mark.once

COMPILED, LOADED = (1, 0), (0, 1)


def test_a_damaged_entry_is_rebuilt(real):
    assert real.launch() == COMPILED
    (entry,) = real.entries()
    intact = entry.read_bytes()
    flipped = intact[:-100] + bytes([intact[-100] ^ 1]) + intact[-99:]
    for damaged in (b"", intact[: len(intact) // 2], flipped, b"\x7fELF something else"):
        entry.write_bytes(damaged)
        assert real.launch() == COMPILED
    assert real.launch() == LOADED


def test_sixteen_processes_race_on_an_empty_cache(real):
    shutil.rmtree(real.cache)
    racers = [real.start(sys.executable, "square.py") for _ in range(16)]
    assert [real.finish(racer).stderr for racer in racers] == [""] * 16
    assert real.launch() == LOADED
    assert len(real.entries()) == 1
    assert not list(real.cache.glob(".*"))


def test_only_a_change_of_meaning_compiles_again(real):
    script = """
        import json, sys
        import numpy as np
        import granum as pk
        from helper import offset
        {above}
        SCALE = {scale}

        @pk.workunit
        def fill(i, out):
            out[i] = SCALE * i + offset()  # {comment}

        out = np.zeros(3, np.int64)
        pk.parallel_for(3, fill, out=out)
        print(json.dumps([out.tolist(), pk.stats()["compiles"]]))
    """

    def run(offset, scale, above="", comment="", name="main.py"):
        real.write("helper.py", f"def offset():\n    return {offset}\n")
        path = real.write(name, script.format(scale=scale, above=above, comment=comment))
        return json.loads(real.python(path).stdout)

    assert run(3, 2) == [[3, 5, 7], 1]
    assert run(3, 2, above="\n\n", comment="edited", name="moved.py") == [[3, 5, 7], 0]
    assert run(7, 2) == [[7, 9, 11], 1]
    assert run(7, 5)[0] == [7, 12, 17]


def test_another_driver_version_or_a_refused_binary_is_rebuilt(sandbox, real_drivers):
    real_driver = next(iter(real_drivers.values()))
    sandbox.use_only(sandbox.compile_library("wrapped_driver.c", "libwrap.so", REAL=real_driver))
    assert sandbox.launch(WRAPPED_VERSION="1") == COMPILED
    assert sandbox.launch(WRAPPED_VERSION="2") == COMPILED
    assert sandbox.launch(WRAPPED_VERSION="2", WRAPPED_REFUSES="yes") == COMPILED
    assert sandbox.launch(WRAPPED_VERSION="2") == LOADED


def test_an_unwritable_home_warns_once(real):
    # A file for a home stops root too.
    settings = {"HOME": real.folder / "square.py", "TMPDIR": real.folder}
    settings |= {"XDG_CACHE_HOME": None, "GRANUM_CACHE_DIR": None}
    warnings = real.python("-W", "always", "square.py", **settings).stderr
    assert warnings.count("cannot use the cache folder") == 1


def test_an_unset_home_is_not_needed(real):
    assert real.launch(HOME=None, XDG_CACHE_HOME=None, TMPDIR=real.folder) == COMPILED


def test_a_shared_folder_is_not_loaded_from(real):
    real.launch()
    real.cache.chmod(0o777)
    done = real.python("-W", "always", "square.py")
    assert json.loads(done.stdout)["disk_hits"] == 0
    assert done.stderr.count("others can write") == 1


def test_the_cache_can_be_cleared_or_deleted_during_a_run(real):
    script = """
        import shutil, subprocess, sys
        import granum as pk
        from square import out, square

        subprocess.run([sys.executable, "-m", "granum", "cache", "clear"], check=True)
        shutil.rmtree("cache")
        out[:] = 0
        pk.parallel_for(100, square, out=out)
        other = out.astype(float) * 0
        pk.parallel_for(100, square, out=other)
        assert out[9] == other[9] == 81
    """
    assert real.python(real.write("clearing.py", script)).stderr == ""
    assert len(real.entries()) == 1


def test_the_size_limit_holds_unasked(real):
    real.launch()
    (first,) = real.entries()
    limit = sum(file.stat().st_size for file in real.cache.iterdir()) + first.stat().st_size // 2
    other = (real.folder / "square.py").read_text().replace("i * i", "i + i")
    real.launch(real.write("other.py", other.replace("** 2", "* 2")), GRANUM_CACHE_MAX=limit)
    assert len(real.entries()) == 1
    assert not first.exists()
    assert "GRANUM_CACHE_MAX" in real.python("square.py", GRANUM_CACHE_MAX="lots").stderr
    assert len(real.entries()) == 2


def test_a_mistake_is_the_same_error_every_time_and_stores_nothing(real):
    script = """
        import json
        import numpy as np
        import granum as pk

        @pk.workunit
        def wrong(i, out):
            out[i] = missing

        reports = []
        for _ in range(2):
            try:
                pk.parallel_for(1, wrong, out=np.zeros(1))
            except pk.TranslationError as error:
                reports.append(str(error))
        print(json.dumps(reports))
    """
    runs = [real.python(real.write("wrong.py", script)) for _ in range(2)]
    first, *others = (report for run in runs for report in json.loads(run.stdout))
    assert "wrong.py:7" in first
    assert others == [first] * 3
    assert [run.stderr for run in runs] == ["", ""]
    assert real.entries() == []
