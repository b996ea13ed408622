"""Checks cases in another process, which is started again if it crashes or hangs."""

import multiprocessing

from .check import InvalidCaseError, Verdict, check

INVALID = "invalid"


def _serve(connection):
    while True:
        try:
            connection.send(check(connection.recv()))
        except EOFError:
            return
        except InvalidCaseError as error:
            connection.send(Verdict(f"{INVALID} in the interpreter: {error.__cause__!r}"))


class Worker:
    def __init__(self, timeout):
        self.timeout = timeout
        self._start()

    def _start(self):
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs,), daemon=True)
        self.process.start()
        theirs.close()

    def check(self, case):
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
