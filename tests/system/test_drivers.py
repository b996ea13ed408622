"""Finding, trying and choosing drivers, mostly with fake ones."""

import json
import os
import re
import shutil
import site
import sys
import venv

import pytest

pytestmark = pytest.mark.once

DEVICES = "import granum, json; print(json.dumps([d.name for d in granum.devices()]))"
# pk.source chooses a device as a launch does, and a fake one can go that far.
CHOOSE = """
import numpy as np
import granum as pk

@pk.workunit
def fill(i, out):
    out[i] = i

pk.source(fill, out=np.zeros(1, np.int64))
"""


def fake(sandbox, name, devices, file=None):
    file = file or f"lib{name}.so"
    return sandbox.compile_library("fake_driver.c", file, NAME=name, DEVICES=devices)


def loads(sandbox, name):
    log = sandbox.folder / f"{name}.loads"
    return len(log.read_text().splitlines()) if log.exists() else 0


def devices(sandbox, **variables):
    done = sandbox.python("-c", DEVICES, **variables)
    assert done.stderr == ""
    return json.loads(done.stdout)


def choices(sandbox, **variables):
    """The devices that serve the CPU spaces and the GPU spaces."""
    report = sandbox.granum("doctor", **variables).stdout
    return re.findall(r"^[CG]PU spaces +(.*) \(", report, re.MULTILINE)


def test_broken_drivers_are_skipped_and_explained(sandbox):
    problems = {
        "crashes on load": "SIGSEGV",
        "cannot be listed": "-9999",
        "cannot build": "unknown target CPU",
        "aborts": "no linker here",
        "exits": "crashed",
        "cannot run": "CL_OUT_OF_RESOURCES",
        "miscounts": "wrong result",
    }
    broken = [fake(sandbox, f"broken{at}", name) for at, name in enumerate(problems)]
    others = {"libmissing.so": "cannot be loaded", "libm.so.6": "not an OpenCL 1.2 driver"}
    sandbox.use_only(*broken, *others, fake(sandbox, "good", "fine"))

    assert devices(sandbox) == ["fine"]
    assert [loads(sandbox, f"broken{at}") for at in range(len(broken))] == [1] * len(broken)
    *failed, good = sandbox.listing("doctor", status=1)
    assert (good["usable"], good["name"], good["problem"]) == (True, "fine", None)
    for finding, problem in zip(failed, [*problems.values(), *others.values()], strict=True):
        assert not finding["usable"]
        assert problem in finding["problem"]
        assert finding["origin"] in finding["fix"]


def test_a_crash_costs_only_its_own_device(sandbox):
    sandbox.use_only(fake(sandbox, "mixed", "first,aborts,own memory,cannot run,last"))
    assert devices(sandbox) == ["first", "own memory", "last"]


def test_a_launch_passes_over_a_broken_driver(sandbox, real_drivers):
    # The name puts it ahead of every real driver.
    broken = fake(sandbox, "broken", "aborts", file="libintelocl.so")
    sandbox.use_only(broken, *real_drivers.values())
    assert sandbox.launch() == (1, 0)
    assert loads(sandbox, "broken") == 1


def test_success_is_remembered_until_the_driver_changes(sandbox):
    sandbox.use_only(fake(sandbox, "good", "fine"))
    assert (devices(sandbox), loads(sandbox, "good")) == (["fine"], 2)
    assert (devices(sandbox), loads(sandbox, "good")) == (["fine"], 3)
    fake(sandbox, "good", "crashes on load")
    assert devices(sandbox) == []
    fake(sandbox, "good", "repaired")
    assert devices(sandbox) == ["repaired"]


def test_only_the_driver_that_is_needed_is_loaded(sandbox):
    sandbox.use_only(
        fake(sandbox, "a", "gpu"), fake(sandbox, "b", "cpu"), fake(sandbox, "c", "cpu")
    )
    sandbox.write("choose.py", CHOOSE)
    sandbox.python("-c", "import granum")
    assert devices(sandbox, GRANUM_DEVICE="debug") == []
    sandbox.launch(GRANUM_DEVICE="debug")
    assert [loads(sandbox, name) for name in "abc"] == [0, 0, 0]
    sandbox.python("choose.py")
    sandbox.python("choose.py")
    assert [loads(sandbox, name) for name in "abc"] == [1, 3, 0]


def test_the_choice_follows_kind_float64_and_the_setting(sandbox):
    first = fake(sandbox, "Acme", "single cpu,single gpu,Zenith-like cpu")
    sandbox.use_only(first, fake(sandbox, "Zenith", "big gpu"))
    assert choices(sandbox) == ["Zenith-like cpu", "big gpu"]
    assert choices(sandbox, GRANUM_DEVICE="GPU") == ["big gpu"] * 2
    assert choices(sandbox, GRANUM_DEVICE="zenith") == ["big gpu"] * 2
    assert choices(sandbox, GRANUM_DEVICE="single g") == ["single gpu"] * 2


def test_a_missing_kind_is_replaced_unless_it_was_demanded(sandbox):
    sandbox.use_only(fake(sandbox, "only", "big gpu"))
    assert choices(sandbox) == ["big gpu"] * 2
    for wanted in ("cpu", "nonesuch"):
        error = sandbox.python("square.py", GRANUM_DEVICE=wanted, status=1).stderr
        assert re.search(f"DeviceError: .*{wanted}.*big gpu", error)
    error = sandbox.python("square.py", GRANUM_SCHEDULE="fast", status=1).stderr
    assert re.search("DeviceError: GRANUM_SCHEDULE.*fast", error)


def test_a_device_without_float64_names_the_line_that_needs_it(sandbox):
    sandbox.use_only(fake(sandbox, "small", "single gpu"))
    script = """
        import numpy as np
        import granum as pk

        @pk.workunit
        def halve(i, out):
            out[i] = i
            out[i] = np.float64(out[i]) / 3

        pk.parallel_for(1, halve, out=np.zeros(1, np.float32))
    """
    error = sandbox.python(sandbox.write("halve.py", script), status=1).stderr
    assert "float64" in error
    assert "halve.py:7" in error


def test_with_no_driver_kernels_run_after_one_warning(sandbox):
    sandbox.use_only()
    warnings = sandbox.python("-W", "always", "square.py").stderr
    assert warnings.count("no usable compiler or OpenCL driver") == 1
    assert "pocl" in warnings
    assert "pocl" in sandbox.granum("doctor", status=1).stdout
    assert sandbox.listing("doctor", status=1) == []


def test_drivers_named_in_variables_are_found(sandbox):
    first, second, third = (fake(sandbox, name, name) for name in ("first", "second", "third"))
    sandbox.use_only(third)
    named = os.pathsep.join(map(str, [first, second, first, second.name]))
    sandbox.variables["LD_LIBRARY_PATH"] = sandbox.folder
    assert devices(sandbox, OCL_ICD_FILENAMES=named) == ["first", "second", "third"]
    assert len(sandbox.listing("doctor", OCL_ICD_FILENAMES=named)) == 3
    assert devices(sandbox, OCL_ICD_VENDORS=sandbox.folder / "vendors/00.icd") == ["third"]
    assert devices(sandbox, OCL_ICD_VENDORS=second) == ["second"]


def test_unregistered_drivers_are_found_beside_the_systems(real):
    """One in the environment, under a wrong path as in a wheel; NVIDIA's, with no .icd file."""
    prefix = real.folder / "env"
    venv.create(prefix, symlinks=True)
    packages = [f"import site; site.addsitedir({path!r})\n" for path in site.getsitepackages()]
    (next(prefix.glob("lib/python*/site-packages")) / "outer.pth").write_text("".join(packages))
    fake(real, "wheel", "from a wheel", file="env/lib/libwheel.so")
    real.write("env/etc/OpenCL/vendors/wheel.icd", "/opt/packager/lib/libwheel.so\n")
    fake(real, "NVIDIA CUDA", "bare gpu", file="nvidia/libnvidia-opencl.so.1")

    settings = dict.fromkeys(["OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", "GRANUM_DEVICE"])
    settings["LD_LIBRARY_PATH"] = real.folder / "nvidia"
    found = real.finish(real.start(prefix / "bin/python", "-c", DEVICES, **settings))
    findings = real.listing("doctor", status=None, **settings)
    system = {it["name"] for it in findings if it["usable"] and it["origin"].startswith("/etc/")}
    assert set(json.loads(found.stdout)) >= {"from a wheel", "bare gpu", *system}


def test_a_driver_is_found_in_another_environment_on_the_path(real):
    """That is where `uv run --with` puts it."""
    packages = "other/lib/python3/site-packages"
    fake(real, "overlay", "from another environment", file="other/lib/liboverlay.so")
    real.write("other/etc/OpenCL/vendors/overlay.icd", "/opt/packager/lib/liboverlay.so\n")
    record = "../../../etc/OpenCL/vendors/overlay.icd,,\n"
    real.write(f"{packages}/intel_opencl_rt-1.0.dist-info/RECORD", record)
    real.write(f"{packages}/intel_opencl_rt-1.0.dist-info/METADATA", "Name: intel-opencl-rt\n")

    settings = dict.fromkeys(["OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", "GRANUM_DEVICE"])
    script = f"import sys; sys.path.append({str(real.folder / packages)!r})\n{DEVICES}"
    found = real.finish(real.start(sys.executable, "-c", script, **settings))
    assert "from another environment" in json.loads(found.stdout)


def test_drivers_leave_signal_handlers_alone(sandbox, real_drivers):
    sandbox.use_only(*real_drivers.values(), fake(sandbox, "thief", "steals signals"))
    script = """
        import granum as pk

        def handled():
            with open("/proc/self/status") as status:
                masks = [line.split()[1] for line in status if line[:6] in ("SigCgt", "SigIgn")]
            return [int(mask, 16) & 0x7FFFFFFF for mask in masks]

        before = handled()
        pk.devices()
        import square
        assert handled() == before
    """
    sandbox.write("signals.py", script)
    for driver in real_drivers:
        assert sandbox.launch("signals.py", GRANUM_DEVICE=driver) == (1, 0)


def test_a_child_forked_during_a_trial_is_told_to_use_spawn(sandbox):
    sandbox.use_only(fake(sandbox, "slow", "waits for a file"))
    script = """
        import os, pathlib, signal, threading, time
        import granum as pk

        threading.Thread(target=pk.devices).start()
        while not os.path.exists("slow.loads"):
            time.sleep(0.01)
        if child := os.fork():
            pathlib.Path("go").touch()
            os.waitpid(child, 0)
        else:
            signal.alarm(60)
            for call in pk.devices, lambda: pk.parallel_for(1, lambda i: None):
                try:
                    call()
                except pk.DeviceError as error:
                    print("spawn" in str(error))
    """
    assert sandbox.python(sandbox.write("forking.py", script)).stdout == "True\nTrue\n"


def test_intel_is_preferred_and_pocl_is_listed_once(sandbox, real_drivers):
    if not {"Intel", "PoCL"} <= real_drivers.keys():
        pytest.skip("needs both CPU drivers")
    sandbox.use_only(real_drivers["PoCL"], real_drivers["Intel"])
    assert [finding["driver"] for finding in sandbox.listing("doctor")] == ["Intel", "PoCL"]
    sandbox.launch()
    assert [entry["driver"] for entry in sandbox.listing("cache", "list")] == ["Intel"]


def test_pocl_keeps_the_users_settings_and_needs_no_home(sandbox, real_drivers):
    if "PoCL" not in real_drivers:
        pytest.skip("needs PoCL")
    sandbox.use_only(real_drivers["PoCL"])
    no_home = {"HOME": sandbox.folder / "square.py", "XDG_CACHE_HOME": None, "POCL_CACHE_DIR": None}
    assert sandbox.launch(**no_home, TMPDIR=sandbox.folder) == (1, 0)
    assert len(devices(sandbox, POCL_DEVICES="pthread basic")) == 2


def test_binaries_that_pocl_was_free_to_rematerialise_are_not_reused(sandbox, real_drivers):
    """PoCL 7 then repeats loads across barriers, and earlier releases stored such binaries."""
    if "PoCL" not in real_drivers:
        pytest.skip("needs PoCL")
    sandbox.use_only(real_drivers["PoCL"])
    sandbox.variables["POCL_CACHE_DIR"] = sandbox.folder / "pocl"
    script = """
        import granum as pk

        @pk.workunit
        def count(team, ones: pk.Acc[int], hundreds: pk.Acc[int]):
            ones += 1
            hundreds += 100

        print(*pk.parallel_reduce(pk.TeamPolicy(2, 4), count), pk.stats()["compiles"])
    """
    path = sandbox.write("teams.py", script)
    sandbox.python(path, POCL_PREGION_VALUE_REMAT="1")
    assert sandbox.python(path, POCL_PREGION_VALUE_REMAT=None).stdout == "8 800 1\n"


def test_pocl_serves_after_another_library_has_started_it(sandbox, real_drivers):
    if "PoCL" not in real_drivers:
        pytest.skip("needs PoCL")
    sandbox.use_only(real_drivers["PoCL"])
    script = f"""
        import ctypes as c

        find = c.CDLL({real_drivers["PoCL"]!r}).clGetExtensionFunctionAddress
        find.restype = c.c_void_p
        platform, every_kind = c.POINTER(c.POINTER(c.c_void_p))(), c.c_uint64(2**32 - 1)
        c.CFUNCTYPE(c.c_int)(find(b"clIcdGetPlatformIDsKHR"))(1, c.byref(platform), None)
        get_devices = c.CFUNCTYPE(c.c_int)(platform[0][2])
        assert get_devices(platform, every_kind, 0, None, c.byref(c.c_uint())) == 0
        import square
    """
    assert sandbox.launch(sandbox.write("second.py", script), POCL_DEVICES=None) == (1, 0)


@pytest.mark.skipif(not shutil.which("oclgrind"), reason="needs Oclgrind")
def test_under_oclgrind_the_simulator_is_the_device(sandbox):
    sandbox.variables["GRANUM_DEVICE"] = None
    done = sandbox.finish(sandbox.start("oclgrind", "--data-races", sys.executable, "square.py"))
    assert done.stderr == ""
    assert [entry["driver"] for entry in sandbox.listing("cache", "list")] == ["Oclgrind"]
