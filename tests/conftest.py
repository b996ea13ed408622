"""Keeps the tests away from the user's kernel cache, and from the network."""

import os
import shutil
import sys
import tempfile

import pytest

#: Keeps MPICH and Open MPI on shared memory and loopback, with more ranks than cores if need be.
LOCAL_MPI = {
    "HYDRA_IFACE": "lo0" if sys.platform == "darwin" else "lo",
    "HYDRA_LAUNCHER": "fork",
    "UCX_TLS": "self,sm",
    "FI_PROVIDER": "shm",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "MPIEXEC_TIMEOUT": "150",
}


def pytest_configure(config):
    # Set before collection, since importing a test module may already launch a kernel.
    cache = tempfile.mkdtemp(prefix="granum-tests-")
    patch = pytest.MonkeyPatch()
    for name, value in {
        **LOCAL_MPI,
        "GRANUM_CACHE_DIR": cache,
        "GRANUM_TEST_VALIDATE": "1",
    }.items():
        patch.setitem(os.environ, name, value)
    config.add_cleanup(patch.undo)
    config.add_cleanup(lambda: shutil.rmtree(cache, ignore_errors=True))
