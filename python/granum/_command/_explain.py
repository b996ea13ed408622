"""``granum explain``: what the compiler did with the loops of a program's own workunits."""

import os
import sys
import types

from .. import _native

# The array library's kernels are in granum's files, or in text that it generates.
_INTERNAL = (os.path.dirname(os.path.dirname(__file__)) + os.sep, "<array kernel ")
_NOTHING = "nothing to explain; the Debug space, the array library and child processes are left out"


class explaining:
    """Prints the explanation of each kernel that its block compiled, even if the block raises."""

    def __enter__(self) -> None:
        _native.take_explanations()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        frames: types.TracebackType | None,
    ) -> None:
        collected = _native.take_explanations()
        # A workunit is compiled once for each set of types, often with the same outcome.
        own = dict.fromkeys(text for file, text in collected if not file.startswith(_INTERNAL))
        if own:
            print("", *own, sep="\n", end="")
        elif error is None or isinstance(error, SystemExit):
            print(f"granum: {_NOTHING}", file=sys.stderr)
