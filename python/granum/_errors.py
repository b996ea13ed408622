"""The exceptions and warnings that are granum's own. All of them survive pickling."""

from typing import Any


class GranumError(Exception):
    """The base of granum's own exceptions."""

    __module__ = "granum"


class TranslationError(GranumError):
    """The function is not a valid kernel.

    `str()` gives the whole report. `code` names the first error's entry in `docs/errors.md`, and
    `filename` and `lineno` say where it is. A `type-mismatch`, which a wrong argument may cause, is
    also a `TypeError`.
    """

    __module__ = "granum"

    def __new__(cls, report: str, code: str = "", *place: Any, **named: Any) -> Any:
        is_mismatch = cls is TranslationError and code == "type-mismatch"
        return super().__new__(_TypeMismatch if is_mismatch else cls, report)

    def __init__(self, report: str, code: str = "", filename: str = "", lineno: int = 0) -> None:
        super().__init__(report)
        self.code = code
        self.filename = filename
        self.lineno = lineno


class _TypeMismatch(TranslationError, TypeError):
    """To a reader of tracebacks, and to `pickle`, it is the public class."""

    __module__ = "granum"
    __qualname__ = "TranslationError"

    def __reduce__(self) -> tuple[Any, ...]:
        return TranslationError, (*self.args, self.code), vars(self)


_TypeMismatch.__name__ = "TranslationError"


class BuildError(GranumError):
    """The driver refused the generated code. `log` holds what the driver said."""

    __module__ = "granum"

    def __init__(self, report: str, log: str = "") -> None:
        super().__init__(report)
        self.log = log


class DeviceError(GranumError, RuntimeError):
    """There is no such device, or its driver failed."""

    __module__ = "granum"


class RaceWarning(RuntimeWarning):
    """Iterations update one element without an atomic, or read what another one writes."""

    __module__ = "granum"


class ResultWarning(RuntimeWarning):
    """A launch may not give the result that its code suggests, or drops a returned value."""

    __module__ = "granum"
