"""Tells the runtime which Python this is, so that it can find and try drivers later."""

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
    return [prefix for prefix in (sys.prefix, user, local, sys.base_prefix, conda) if prefix]


def _interpreter() -> str | None:
    """This Python, unless it is embedded in a program that must not be started again."""
    name = os.path.basename(sys.executable or "").lower()
    return sys.executable if name.startswith("python") else None


_native.set_host(_interpreter(), _native.__file__, _prefixes())
