"""A pytest plugin under which only a `BuildError` or an internal error fails a test.

With `fake_cuda.c` as the driver, kernels are compiled by NVRTC and then do nothing, so every other
outcome means nothing. `.ci/cuda` uses it.
"""

import signal

import pytest

import granum as pk


def give_up(*_):
    raise TimeoutError("a loop is waiting for a result that will never come")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(60)
    try:
        yield
    except pk.BuildError:
        raise
    except (Exception, pytest.fail.Exception) as error:
        if "bug in granum" in str(error):
            raise
    finally:
        signal.alarm(0)


def pytest_sessionstart():
    assert pk.devices()[0].driver == "CUDA"
