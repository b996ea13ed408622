"""granum as a guest in a process: threads, forks, signals, memory and exit."""

import ctypes.util
import os
import shutil
import signal
import sys
import textwrap
import time

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses fork, signals and /proc")

KERNELS = """
import numpy as np
import granum as pk

@pk.workunit
def add(i, acc, x, step):
    x[i] += step
    acc += x[i]

@pk.workunit
def gather(i, out, where):
    out[i] = where[where[i]]

@pk.workunit
def churn(i, x, rounds, extra):
    value = x[i]
    for _ in range(rounds + extra[0]):
        value = value * 0.5 + 1.0
    x[i] += value

@pk.workunit
def wait_for(i, x):
    while x[i] > 0.5:
        x[i] = x[i] * 0.5 + 1.0

def count(size):
    return pk.parallel_reduce(size, add, x=np.zeros(size), step=1.0)
"""


@pytest.fixture
def script(real):
    """Writes a program that has the kernels above."""
    real.write("kernels.py", KERNELS)
    return lambda text: real.write("main.py", "from kernels import *\n" + textwrap.dedent(text))


@pytest.fixture(params=["host", "intel", "pocl"])
def driver(request, real, examined):
    """Each way to a CPU in turn, since each has its own ways with threads, signals and exit."""
    if not any(request.param in finding["driver"].lower() for finding in examined[1]):
        pytest.skip(f"needs the {request.param} driver")
    real.variables |= {"GRANUM_DEVICE": request.param, "GRANUM_SCHEDULE": None}
    return request.param


def simulate(sandbox, program, status=0):
    """Runs a program on a device with memory of its own."""
    if not shutil.which("oclgrind"):
        pytest.skip("needs Oclgrind")
    settings = {"GRANUM_DEVICE": "oclgrind", "GRANUM_SCHEDULE": None}
    return sandbox.finish(sandbox.start("oclgrind", sys.executable, program, **settings), status)


def test_eight_threads_launch_at_once(real, script, driver):
    program = script("""
        from concurrent.futures import ThreadPoolExecutor
        import threading
        together = threading.Barrier(8)

        def work(number):
            size = 7 * 4**number
            x = pk.View([size]) if number % 2 else np.zeros(size)
            together.wait()
            totals = [pk.parallel_reduce(size, add, x=x, step=1.0) for _ in range(200)]
            return totals == [size * (round + 1) for round in range(200)]

        print(all(ThreadPoolExecutor(8).map(work, range(8))), pk.stats()["launches"])
        print(pk.stats()["compiles"])
    """)
    done = real.python(program)
    assert (done.stdout.split(), done.stderr) == (["True", "1600", "1"], "")


def test_workers_launch_or_are_told_to_use_spawn(real, script, driver):
    program = script("""
        import multiprocessing

        def in_pool(method, function):
            with multiprocessing.get_context(method).Pool(2) as pool:
                try:
                    print(pool.map(function, [3, 4 * 10**6]))
                except pk.DeviceError as error:
                    print("spawn" in str(error))

        if __name__ == "__main__":
            in_pool("fork", count)
            count(10**6)
            in_pool("fork", abs)
            in_pool("fork", count)
            in_pool("spawn", count)
            print(count(6))
    """)
    lines = real.python(program).stdout.splitlines()
    after_a_launch = "[3.0, 4000000.0]" if driver == "host" else "True"
    assert lines == ["[3.0, 4000000.0]", "[3, 4000000]", after_a_launch, "[3.0, 4000000.0]", "6.0"]


@pytest.mark.once
def test_closures_and_functors_travel_from_worker_to_worker_without_their_file(real, script):
    program = script("""
        import cloudpickle, pathlib

        def summing(term):
            @pk.workunit
            def total(i, acc):
                acc += term(i)
            return total

        class Squares:
            def square(self, i):
                return i * i

            @pk.workunit
            def total(self, i, acc):
                acc += self.square(i)

        kernels = summing(lambda i: i), summing(lambda i: -i), Squares().total
        pathlib.Path("sent").write_bytes(cloudpickle.dumps(kernels))
    """)
    real.python(program)
    program.unlink()
    worker = """
        import cloudpickle, pathlib
        import granum as pk

        sent = pathlib.Path("sent")
        kernels = cloudpickle.loads(sent.read_bytes())
        sent.write_bytes(cloudpickle.dumps(kernels))
        print(*(pk.parallel_reduce(4, kernel) for kernel in kernels))
    """
    real.write("worker.py", worker)
    assert [real.python("worker.py").stdout for _ in range(2)] == ["6.0 -6.0 14.0\n"] * 2


def test_ctrl_c_ends_any_launch(real, script, driver):
    program = script("""
        import signal
        # A shell starts background jobs with SIGINT ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.alarm(90)
        x, extra = np.zeros(10**5), np.zeros(1, np.int64)

        def warm_up():
            extra[0] = 0
            for _ in range(20):
                pk.parallel_for(len(x), churn, x=x, rounds=1, extra=extra)
                pk.parallel_for(1, wait_for, x=np.zeros(1))

        def many_launches():
            while True:
                count(10)

        def long_by_an_argument():
            pk.parallel_for(len(x), churn, x=x, rounds=10**7, extra=extra)

        def long_by_the_data():
            extra[0] = 10**7
            pk.parallel_for(len(x), churn, x=x, rounds=1, extra=extra)

        def long_by_the_data_in_one_iteration():
            for _ in range(5):
                pk.parallel_for(1, churn, x=x, rounds=1, extra=extra)
            extra[0] = 10**12
            pk.parallel_for(1, churn, x=x, rounds=1, extra=extra)

        def endless():
            pk.parallel_for(1, wait_for, x=np.ones(1))

        count(10)
        long = long_by_an_argument, long_by_the_data, long_by_the_data_in_one_iteration
        for launch in many_launches, *long, endless:
            warm_up()
            try:
                print("started", flush=True)
                launch()
            except KeyboardInterrupt:
                print(count(10), flush=True)
    """)
    process = real.start(sys.executable, program)
    try:
        for _ in range(5):
            assert process.stdout.readline() == "started\n"
            time.sleep(0.2)
            process.send_signal(signal.SIGINT)
            assert process.stdout.readline() == "10.0\n"
    finally:
        done = real.finish(process)
    assert done.stderr == ""


def test_a_launch_that_turns_out_long_still_runs_each_index_once(real, script, driver):
    program = script("""
        import signal
        x, extra = np.zeros(4096), np.zeros(1, np.int64)
        for _ in range(20):
            pk.parallel_for(len(x), churn, x=x, rounds=0, extra=extra)
        handled = []
        signal.signal(signal.SIGALRM, lambda *_: handled.append(count(3)))
        count(3)
        extra[0] = 2**18
        # Longer and longer, until a handler has had time to run twice within one launch.
        while len(handled) < 2:
            x[:], extra[0], handled[:] = 0, 4 * extra[0], []
            for _ in range(20):
                pk.parallel_for(len(x), churn, x=x, rounds=0, extra=np.zeros(1, np.int64))
            signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
            pk.parallel_for(len(x), churn, x=x, rounds=0, extra=extra)
            signal.setitimer(signal.ITIMER_REAL, 0)
        print(*set(x), *set(handled))
    """)
    assert real.python(program).stdout == "2.0 3.0\n"


def test_handlers_set_during_another_threads_first_launch_stay(real, script, driver):
    program = script("""
        import signal, threading, time
        flag = np.zeros(1, np.int64)

        @pk.workunit
        def hold(i, flag):
            pk.atomic_add(flag, [0], 1)
            while pk.atomic_fetch_add(flag, [0], 0):
                pass

        thread = threading.Thread(target=hold[1], args=[flag])
        thread.start()
        while thread.is_alive() and not flag[0]:
            time.sleep(0.01)
        signal.signal(signal.SIGTERM, lambda *_: print("handled"))
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        while thread.is_alive():
            flag[0] = 0
            thread.join(0.01)
        signal.raise_signal(signal.SIGHUP)
        signal.raise_signal(signal.SIGTERM)
    """)
    assert real.python(program).stdout == "handled\n"


def test_the_thread_count_changes_no_result(real, script, driver):
    program = script("""
        x = np.random.default_rng(1).random(10**6)
        print({pk.parallel_reduce(len(x), add, x=x, step=0.0).hex() for _ in range(5)})
    """)

    def run(threads, openmp, status=0):
        settings = {"GRANUM_THREADS": threads, "OMP_NUM_THREADS": openmp, "GRANUM_LOG": "info"}
        return real.python(program, status=status, **settings)

    five, one = run(5, 1), run(None, "1,4")
    assert five.stdout == one.stdout and "," not in one.stdout
    assert "with 5 threads" in five.stderr and "with 1 thread" in one.stderr
    assert "GRANUM_THREADS must be a positive integer" in run("many", None, status=1).stderr


def test_a_thread_with_a_small_stack_launches(real, script, driver):
    program = script("""
        import threading

        @pk.workunit
        def tally(i, x, bins):
            pk.atomic_add(bins, [x[i]], 1)

        @pk.workunit
        def roomy(i, x, out):
            table = np.zeros(60000)
            table[x[i]] = 1
            out[i] = table[x[i]] + table[x[i] + 1]

        def launch():
            x, bins, out = np.arange(10**5) % 256, np.zeros(256, np.int64), np.zeros(4)
            for _ in range(5):
                tally[len(x)](x, bins)
                roomy[4](x, out)
            print(bins.sum(), *out)

        threading.stack_size(128 << 10)
        threading.Thread(target=launch).start()
    """)
    assert real.python(program).stdout == "500000 1.0 1.0 1.0 1.0\n"


def test_more_numbers_than_a_device_takes_as_parameters(real, script, driver):
    program = script("""
        @pk.workunit
        def pick(i, out, numbers):
            out[i] = numbers[i] + numbers[-1]

        out = np.zeros(600)
        for start in 0.5, 1.5:
            numbers = [start + k for k in range(600)]
            pick[600](out, numbers)
            print(out.tolist() == [it + numbers[-1] for it in numbers])
    """)
    assert real.python(program).stdout == "True\nTrue\n"
    if driver == "host":
        assert simulate(real, program).stdout == "True\nTrue\n"


def test_threads_are_not_confined_with_openmps_first(real, script, driver):
    cpus = os.sched_getaffinity(0)
    if len(cpus) < 2 or not ctypes.util.find_library("gomp"):
        pytest.skip("needs two CPUs and libgomp")
    program = script("""
        import ctypes, os, pathlib, sys, time
        if sys.argv[1:]:
            ctypes.CDLL("libgomp.so.1")
            assert len(os.sched_getaffinity(0)) == 1
        count(10**6)
        tasks = list(pathlib.Path("/proc/self/task").iterdir())
        # A worker may not have started yet. Once it sleeps, it has its name and its CPUs.
        while sum("(sleeping)" not in (it / "status").read_text() for it in tasks) > 1:
            time.sleep(0.01)
        ours = [it for it in tasks if (it / "comm").read_text()[7:].strip().isdigit()]
        print([len(os.sched_getaffinity(int(it.name))) for it in ours])
    """)
    free = dict.fromkeys(["OMP_NUM_THREADS", "GRANUM_THREADS"])
    bound = real.python(program, "bind", OMP_PROC_BIND="spread", OMP_PLACES="threads", **free)
    assert bound.stdout == real.python(program, **free).stdout != "[]\n"


def test_kernels_are_freed_with_their_functions(real, script, driver):
    program = script("""
        import gc, runpy

        def use(numbers):
            for k in numbers:
                with open(f"made{k}.py", "w") as file:
                    file.write(f"def fill(i, x):\\n    x[i] = {k}\\n")
                pk.parallel_for(1, runpy.run_path(f"made{k}.py")["fill"], x=np.zeros(1))
                gc.collect()
            with open("/proc/self/statm") as sizes:
                return int(sizes.read().split()[1]) * 4

        before = use(range(8))
        print(use(range(8, 28)) - before)
    """)
    assert int(real.python(program).stdout) < 15_000, "kB, for twenty kernels"


def test_launches_and_views_leak_nothing(real, script, driver):
    program = script("""
        import resource

        def use(launches, views):
            x = np.zeros(8)
            for _ in range(launches):
                pk.parallel_reduce(8, add, x=x, step=1.0)
            for _ in range(views):
                pk.parallel_reduce(8, add, x=pk.View([100])[:8], step=1.0)
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

        before = use(2000, 2000)
        print(use(200_000, 20_000) - before)
    """)
    assert int(real.python(program).stdout) < 4000, "kB, for a fifth of a million launches"


def test_exit_is_clean_with_work_under_way(real, script, driver):
    program = script("""
        import threading

        def for_ever():
            while True:
                count(10**5)

        view = pk.View([100])
        alias = view.data
        pk.parallel_reduce(100, add, x=view, step=1.0)
        threading.Thread(target=for_ever, daemon=True).start()
        count(10**6)
    """)
    done = real.python(program)
    assert done.stdout + done.stderr == ""


def test_a_failure_that_nobody_waited_for_is_reported_at_exit(real, script):
    program = script("pk.parallel_for(2, gather, out=pk.View([2]), where=pk.array([0, 7]))")
    report = simulate(real, program, status=None).stderr
    assert "IndexError" in report and "where[where[i]]" in report


def test_a_written_array_may_overlap_itself(real, script):
    program = script("""
        @pk.workunit
        def push(i, x, f):
            for j in range(len(x)):
                f[i, 0] += x[j] * x[i]
                f[i, 1] += x[j] * x[i]

        for step in 1, 4:
            cells = np.zeros(16 * step)
            twice = np.lib.stride_tricks.as_strided(cells, (16, 2), (8 * step, 0))
            push[16](np.ones(16), twice)
            print(*set(cells[::step]))
    """)
    assert real.python(program).stdout == simulate(real, program).stdout == "32.0\n32.0\n"


def test_too_much_for_the_device_is_a_memory_error(real, script):
    program = script("""
        try:
            pk.parallel_reduce(1, add, x=pk.View([2**28]), step=1.0)
        except MemoryError as error:
            print("cannot allocate 2147483648 bytes" in str(error), count(4))
    """)
    assert simulate(real, program).stdout == "True 4.0\n"


@pytest.mark.parametrize("driver", ["pocl"], indirect=True)
def test_a_refused_build_shows_the_line_and_stores_nothing(real, script, driver):
    program = script("""
        import math

        @pk.workunit
        def spoilt(i, x):
            x[i] = 1.0
            troubled = math.gamma(x[i + 1])
            x[i] = troubled * troubled

        for _ in range(2):
            try:
                pk.parallel_for(1, spoilt, x=np.ones(2))
            except pk.BuildError as error:
                print("math.gamma(x[i + 1])" in str(error), "error" in error.log)
        print(count(3))
    """)
    # A macro turns a name in the generated code into nonsense.
    flags = "-Dtroubled=@ -Dtroubled_=@"
    assert (
        real.python(program, POCL_EXTRA_BUILD_FLAGS=flags).stdout == "True True\nTrue True\n3.0\n"
    )
    assert [entry["kernel"] for entry in real.listing("cache", "list")] == ["add"]
