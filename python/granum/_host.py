"""Tells the runtime which Python this is, so that it can find its compiler and drivers."""

import importlib.util
import os
import site
import sys

from . import _native


def _prefixes() -> list[str]:
    """The folders under which pip or conda may have put a driver."""
    user = site.getuserbase() if site.ENABLE_USER_SITE else None
    # Debian's own Python keeps what pip installs under /usr/local.
    local = "/usr/local" if sys.prefix == "/usr" else None
    conda = os.environ.get("CONDA_PREFIX")
    known = [prefix for prefix in (sys.prefix, user, local, sys.base_prefix, conda) if prefix]
    # `uv run --with`, for one, puts the packages of other environments on the path.
    others = [it for it in sys.path if it.endswith("-packages") and not it.startswith((*known,))]
    return known + (_prefixes_of_drivers(others) if others else [])


def _prefixes_of_drivers(package_folders: list[str]) -> list[str]:
    # These take longer to import than the rest of granum.
    from importlib import metadata
    from pathlib import Path

    packages = metadata.distributions(name="intel-opencl-rt", path=package_folders)
    files = (file for package in packages for file in package.files or ())
    # A driver registers itself in PREFIX/etc/OpenCL/vendors.
    return [str(Path(it.locate()).resolve().parents[3]) for it in files if it.suffix == ".icd"]


def _interpreter() -> str | None:
    """This Python, unless it is embedded in a program that must not be started again."""
    name = os.path.basename(sys.executable or "").lower()
    return sys.executable if name.startswith("python") else None


def _folders_of(package: str) -> list[str]:
    """Where a package is installed. This does not import it."""
    spec = importlib.util.find_spec(package)
    return list(spec.submodule_search_locations or ()) if spec else []


_native.set_host(
    _interpreter(),
    _native.__file__,
    _prefixes(),
    next(iter(_folders_of("ziglang")), None),
    _folders_of("nvidia"),
)
