"""The ``granum`` command. Everything but ``run`` and ``explain`` is in the extension."""

import signal
import sys

from . import _native
from ._command import _run


def main() -> int:
    """Runs the command in ``sys.argv`` and returns its exit status."""
    # Python's own handler would wait for the command to finish.
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
    outcome = _native.run_cli(sys.argv[1:])
    if isinstance(outcome, int):
        return outcome
    signal.signal(signal.SIGINT, handler)
    return _run.run(_run.Program(*outcome))


if __name__ == "__main__":
    sys.exit(main())
