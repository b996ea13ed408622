"""The ``granum`` command. Everything but ``run`` is in the extension."""

import signal
import sys

from . import _native, _run


def main() -> int:
    """Runs the command in ``sys.argv`` and returns its exit status."""
    arguments = sys.argv[1:]
    if arguments[:1] == ["run"] and (program := _run.parse(arguments[1:])):
        return _run.run(program)
    # Python's own handler would wait for the command to finish.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run_cli(arguments)


if __name__ == "__main__":
    sys.exit(main())
