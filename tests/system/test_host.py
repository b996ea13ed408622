"""The host back end: its compiler in a child process, its settings, and what they make possible."""

import json
import os
import platform
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

ziglang = pytest.importorskip("ziglang")
pytestmark = [pytest.mark.once, pytest.mark.skipif(os.name != "posix", reason="uses sh and fork")]

CLANG = shlex.quote(str(Path(ziglang.__file__).with_name("zig"))) + " clang"
COMPILED, LOADED = (1, 0), (0, 1)
CATCH = """
    import granum as pk

    try:
        import square
    except pk.BuildError as error:
        print(error, error.log)
"""


@pytest.fixture
def host(sandbox):
    """A sandbox with no OpenCL driver, and with the host back end's settings as they come."""
    sandbox.use_only()
    sandbox.variables |= dict.fromkeys(["GRANUM_CLANG", "GRANUM_ISA", "GRANUM_SCHEDULE"])
    return sandbox


def use_compiler(sandbox, before):
    """Names a compiler that notes each start, and runs the shell code `before` each build."""
    script = f"""
        #!/bin/sh
        echo "$*" >> started
        if [ "$1" != --version ]; then
            {before}
        fi
        exec {CLANG} "$@"
    """
    sandbox.variables["GRANUM_CLANG"] = path = sandbox.write("my clang; true", script)
    path.chmod(0o755)


def starts(sandbox):
    return (sandbox.folder / "started").read_text().splitlines()


def test_kernels_are_compiled_with_no_driver_and_no_tools(host):
    assert host.launch(PATH="") == COMPILED
    assert host.launch(PATH="") == LOADED
    (entry,) = host.listing("cache", "list")
    assert (entry["kernel"], entry["driver"]) == ("square", "host")
    assert "__kernel" in host.granum("cache", "show", entry["key"]).stdout
    assert host.listing("cache", "verify") == []
    (finding,) = host.listing("doctor", PATH="")
    assert (finding["usable"], finding["driver"], finding["kind"]) == (True, "host", "cpu")


def test_it_goes_before_drivers_which_stay_available_by_name(real, real_drivers):
    for wanted in None, "cpu", "host", "opencl":
        real.granum("cache", "clear")
        real.launch(GRANUM_DEVICE=wanted, GRANUM_CLANG=None)
        (entry,) = real.listing("cache", "list")
        assert entry["driver"] in (real_drivers if wanted == "opencl" else ["host"])


def test_a_warm_cache_starts_no_compiler(host):
    use_compiler(host, ":")
    assert host.launch() == COMPILED
    cold = starts(host)
    assert host.launch() == LOADED
    assert starts(host) == cold


@pytest.mark.parametrize(
    ("misdeed", "report"),
    [
        ("echo 'out of cheese' >&2; kill -SEGV $$", "crashed (signal: 11"),
        ("sleep 600", "hung"),
        ("echo nonsense; exit", "cannot be loaded"),
    ],
)
def test_a_compilers_crash_or_hang_is_an_error_on_the_python_line(host, misdeed, report):
    use_compiler(host, misdeed)
    done = host.python(host.write("catch.py", CATCH), GRANUM_BUILD_TIMEOUT=3)
    assert report in done.stdout
    assert "square.py:6" in done.stdout and "def square(i, out)" in done.stdout
    assert (done.stderr, host.entries()) == ("", [])
    assert report in host.granum("doctor", status=1, GRANUM_BUILD_TIMEOUT=3).stdout


def test_a_refused_line_of_c_leads_to_its_python(host):
    use_compiler(host, f'sed "s/^ *out_*\\[/@&/" | {CLANG} "$@"; exit')
    assert "square.py:7" in host.python(host.write("catch.py", CATCH)).stdout


def test_ctrl_c_stops_a_build_and_the_next_one_works(host):
    use_compiler(host, "if [ ! -e pid ]; then echo $$ > new; mv new pid; sleep 600; fi")
    script = """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            import square
        except KeyboardInterrupt:
            import square
    """
    process = host.start(sys.executable, host.write("main.py", script))
    while process.poll() is None and not (host.folder / "pid").exists():
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    assert json.loads(host.finish(process).stdout)["compiles"] == 1
    with pytest.raises(ProcessLookupError):
        os.kill(int((host.folder / "pid").read_text()), 0)


def test_threads_build_at_the_same_time(host):
    # Neither build goes on until both have started.
    use_compiler(host, "touch build.$$; until [ $(ls build.* | wc -l) = 2 ]; do sleep 0.05; done")
    script = """
        from concurrent.futures import ThreadPoolExecutor
        import granum as pk

        terms = [lambda i, acc: acc + i, lambda i, acc: acc + i * i]
        print(*ThreadPoolExecutor(2).map(lambda term: pk.parallel_reduce(4, term), terms))
    """
    done = host.python(host.write("main.py", script), GRANUM_BUILD_TIMEOUT=60)
    assert done.stdout == "6.0 14.0\n"


def test_a_child_forked_during_a_build_builds_for_itself(host):
    use_compiler(host, "if mkdir first; then until [ -e go ]; do sleep 0.05; done; fi")
    script = """
        import os, pathlib, signal, threading, time
        import granum as pk

        def total():
            print(pk.parallel_reduce(10**6, lambda i, acc: acc + 1), flush=True)

        threading.Thread(target=total).start()
        while not os.path.exists("first"):
            time.sleep(0.01)
        if child := os.fork():
            os.waitpid(child, 0)
            pathlib.Path("go").touch()
        else:
            signal.alarm(60)
            total()
    """
    assert host.python(host.write("main.py", script)).stdout == "1000000.0\n" * 2


def test_builds_work_where_children_are_never_waited_for(host):
    script = "import signal; signal.signal(signal.SIGCHLD, signal.SIG_IGN); import square"
    assert host.launch(host.write("main.py", script)) == COMPILED


@pytest.mark.skipif(sys.platform != "linux", reason="other systems need a temporary folder")
def test_no_folder_has_to_be_writable(host):
    # Nothing can be made under a file, even by root.
    nowhere = host.folder / "square.py"
    done = host.python("square.py", HOME=nowhere, TMPDIR=nowhere, GRANUM_CACHE_DIR=nowhere / "c")
    assert json.loads(done.stdout)["compiles"] == 1
    assert "cannot use the cache folder" in done.stderr


def test_no_folder_has_to_allow_execution(host):
    (host.folder / "noexec").mkdir()
    mount = "mount -t tmpfs -o noexec,mode=700 none noexec"
    isolated = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if (
        not shutil.which("unshare")
        or subprocess.run([*isolated, mount], cwd=host.folder).returncode
    ):
        pytest.skip("needs a mount namespace")
    twice = f'{mount} && "$0" square.py && "$0" square.py'
    folders = {"TMPDIR": host.folder / "noexec", "GRANUM_CACHE_DIR": host.folder / "noexec/cache"}
    done = host.finish(host.start(*isolated, twice, sys.executable, **folders))
    assert [json.loads(line)["disk_hits"] for line in done.stdout.splitlines()] == [0, 1]


def test_a_bad_setting_is_an_error_that_names_it(host):
    for name, value in [
        ("GRANUM_CLANG", "no-such-clang"),
        ("GRANUM_CLANG", sys.executable),
        ("GRANUM_ISA", "z80"),
        ("GRANUM_BUILD_TIMEOUT", "soon"),
    ]:
        error = host.python("square.py", status=1, **{name: value}).stderr.splitlines()[-1]
        assert "DeviceError" in error and name in error
        doctor = host.granum("doctor", status=None, **{name: value})
        assert doctor.returncode and name in doctor.stdout + doctor.stderr


def test_without_its_compiler_it_says_how_to_get_one(host):
    script = "import sys; sys.modules['ziglang'] = None; import square"
    warning = host.python("-c", script).stderr
    assert "ziglang package is not installed" in warning and "pip install" in warning


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86's instruction sets")
def test_each_instruction_set_has_its_own_binaries(host):
    script = """
        import json
        import numpy as np
        import granum as pk

        @pk.workunit
        def rounded(i, x, out):
            out[i] = np.floor(x[i]) + np.rint(x[i]) + np.trunc(x[i]) + x[i] % 0.75 + x[i] ** x[i]

        x, out = np.linspace(0.1, 5, 99), np.zeros(99)
        rounded[99](x, out)
        assert np.allclose(out, np.floor(x) + np.rint(x) + np.trunc(x) + x % 0.75 + x**x, 1e-14)
        print(json.dumps(pk.stats()))
    """
    host.write("main.py", script)
    outcomes = [
        host.launch("main.py", GRANUM_ISA=name) for name in (None, "sse2", "sse4", "x86-64")
    ]
    assert outcomes == [COMPILED, COMPILED, COMPILED, LOADED]
