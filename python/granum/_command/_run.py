"""``granum run``: a program runs as under ``python``, and finds granum under the name pykokkos."""

import builtins
import contextlib
import importlib.machinery
import os
import pkgutil
import runpy
import signal
import sys
import types
from collections.abc import Callable
from typing import NamedTuple

from .._profile import profile
from . import _alias
from ._explain import explaining

# These hold stand-ins for pykokkos and numba, which child processes find on their path.
_ALIAS_FOLDER = os.path.join(os.path.dirname(__file__), "_alias_path")
_NUMBA_FOLDER = os.path.join(os.path.dirname(__file__), "_numba_path")


class Program(NamedTuple):
    target: str
    is_module: bool
    arguments: list[str]
    is_profiled: bool
    is_explained: bool
    replaces_numba: bool


class _NotFound(Exception):
    """There is no such script or module."""


def run(program: Program) -> int:
    """Returns the exit status, unless the program raises ``SystemExit``."""
    _alias.install()
    folders = [_ALIAS_FOLDER]
    if program.replaces_numba:
        # Importing this sets the thread count from Numba's variable.
        from . import _numba_alias

        _numba_alias.install()
        folders.append(_NUMBA_FOLDER)
    if not sys.flags.safe_path:
        del sys.path[0]
    sys.path[:0] = folders
    inherited = os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*folders, inherited]))
    sys.argv = [program.target, *program.arguments]
    try:
        start = _run_module if program.is_module else _run_script
        with explaining() if program.is_explained else contextlib.nullcontext():
            if program.is_profiled:
                _run_profiled(start, program.target)
            else:
                start(program.target)
    except _NotFound as error:
        print(f"granum: {error}", file=sys.stderr)
        return 2
    except SystemExit:
        raise
    except BaseException as error:
        _report(error)
        return 128 + signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1
    return 0


def _run_profiled(start: Callable[[str], None], target: str) -> None:
    recorded = None
    try:
        with profile() as recorded:
            start(target)
    finally:
        # Standard output belongs to the program.
        if recorded is not None:
            print(recorded, file=sys.stderr)


def _search_first(folder: str) -> None:
    if not sys.flags.safe_path:
        sys.path.insert(0, folder)


def _run_module(name: str) -> None:
    _search_first(os.getcwd())
    try:
        runpy.run_module(name, run_name="__main__", alter_sys=True)
    except ImportError as error:
        if _users_frames(error) is None:
            raise _NotFound(error) from None
        raise


def _run_script(script: str) -> None:
    path = os.path.abspath(script)
    if pkgutil.get_importer(path) is not None:
        # A folder or a zip file, with a __main__.py inside.
        runpy.run_path(script, run_name="__main__")
        return
    try:
        with open(script, "rb") as file:
            source = file.read()
    except OSError as error:
        raise _NotFound(f"cannot open {script!r}: {error.strerror}") from None
    _search_first(os.path.dirname(os.path.realpath(path)))
    # Unlike runpy's, this module stays in place for threads and exit handlers.
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    vars(main).update(__file__=path, __cached__=None, __loader__=loader, __builtins__=builtins)
    exec(compile(source, path, "exec", dont_inherit=True), vars(main))


def _users_frames(error: BaseException) -> types.TracebackType | None:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__") in (__name__, "runpy"):
        frames = frames.tb_next
    return frames


def _report(error: BaseException) -> None:
    frames = _users_frames(error)
    sys.excepthook(type(error), error.with_traceback(frames), frames)
