"""Checks cases in another process, which is started again if it crashes or hangs."""

import multiprocessing
import os
import re
import tempfile
from pathlib import Path

from . import forms
from .check import InvalidCaseError, Verdict, check

INVALID = "invalid"
REPORTED = "reported"
#: The lines on standard error that are no report: granum's log, and a compiler's count of warnings.
HARMLESS = re.compile(r"\s*$|granum|\d+ warnings? generated")


def _serve(connection, log, judge):
    with open(log, "ab") as file:
        os.dup2(file.fileno(), 2)
    while True:
        try:
            connection.send(judge(connection.recv()))
        except EOFError:
            return
        except InvalidCaseError as error:
            connection.send(Verdict(f"{INVALID} in the interpreter: {error.__cause__!r}"))


class Worker:
    """If `is_strict`, a case fails when the driver writes to standard error."""

    def __init__(self, timeout, is_strict, judge=check):
        self.timeout, self.is_strict, self.judge = timeout, is_strict, judge
        self.folder = tempfile.TemporaryDirectory()
        self.log = Path(self.folder.name, "stderr")
        self._start()

    def _start(self):
        # The child inherits this, and then logs the form of each launch.
        os.environ["GRANUM_LOG"] = "trace"
        os.environ["GRANUM_TEST_VALIDATE"] = "1"
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        arguments = (theirs, self.log, self.judge)
        self.process = context.Process(target=_serve, args=arguments, daemon=True)
        self.process.start()
        theirs.close()

    def check(self, case):
        self.log.write_bytes(b"")
        verdict = self._ask(case)
        log = self.log.read_text(errors="replace")
        others = [line for line in log.splitlines() if not HARMLESS.match(line)]
        if others and (verdict.problem or self.is_strict):
            return Verdict(
                "\n".join([verdict.problem or f"{REPORTED} by the driver:", *others[:30]])
            )
        return Verdict(verdict.problem, verdict.reached | forms.in_log(log))

    def _ask(self, case):
        try:
            self.connection.send(case)
            if self.connection.poll(self.timeout):
                return self.connection.recv()
            problem = f"hung for {self.timeout} s"
        except (EOFError, OSError):
            self.process.join(self.timeout)
            problem = f"crashed with exit status {self.process.exitcode}"
        self.process.kill()
        self._start()
        return Verdict(problem)
