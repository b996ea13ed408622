"""Where the time goes: totals by kernel, and a timeline for Chrome's or Perfetto's viewer."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from . import _native

_HOST = "(host access)"
_TRACKS = {"launch": 0, "to_device": 1, "to_host": 1, "compile": 2, "load": 2}
_TRACK_NAMES = ["kernels", "transfers", "builds"]


class _Record(NamedTuple):
    activity: str
    kernel: str | None
    start: float
    seconds: float
    bytes: int


class KernelProfile(NamedTuple):
    """The totals for the kernels of one name. Loading from the cache counts as compiling."""

    name: str
    calls: int
    device_seconds: float
    compile_seconds: float
    transfer_seconds: float
    bytes_to_device: int
    bytes_to_host: int


class Profile:
    """What `pk.profile()` recorded, once its block has ended. It prints as a table."""

    def __init__(self) -> None:
        self._records: list[_Record] = []

    @property
    def kernels(self) -> list[KernelProfile]:
        """The totals by kernel, longest first. Looking at a view counts as `(host access)`."""
        groups: dict[str, list[_Record]] = {}
        for record in self._records:
            groups.setdefault(record.kernel or _HOST, []).append(record)
        totals = [_total(name, records) for name, records in groups.items()]
        return sorted(totals, key=lambda total: -total.device_seconds)

    def table(self) -> str:
        """The totals as aligned text."""
        headings = "kernel,calls,device ms,compile ms,transfer ms,bytes to device,bytes to host"
        rows = [headings.split(",")]
        for total in self.kernels:
            seconds = total.device_seconds, total.compile_seconds, total.transfer_seconds
            name = total.name if total.name.isprintable() else ascii(total.name)
            rows.append([name, f"{total.calls:,}", *(f"{1e3 * time:.3f}" for time in seconds)])
            rows[-1] += [f"{total.bytes_to_device:,}", f"{total.bytes_to_host:,}"]
        first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
        return "\n".join(
            "  ".join([name.ljust(first), *map(str.rjust, cells, others)]) for name, *cells in rows
        )

    __repr__ = table

    def export(self, path: str | os.PathLike[str]) -> None:
        """Writes the timeline as JSON in the Trace Event format."""
        # Importing it would add a sixth to the time of `import granum`.
        import json

        process = os.getpid()
        events: list[dict[str, object]] = [
            {"ph": "M", "name": "thread_name", "pid": process, "tid": track, "args": {"name": name}}
            for track, name in enumerate(_TRACK_NAMES)
        ]
        events += (
            {
                "ph": "X",
                "name": record.kernel or _HOST,
                "cat": record.activity,
                "pid": process,
                "tid": _TRACKS[record.activity],
                "ts": 1e6 * record.start,
                "dur": 1e6 * record.seconds,
                "args": {"bytes": record.bytes} if record.bytes else {},
            }
            for record in self._records
        )
        with open(path, "w", encoding="utf-8") as file:
            json.dump({"traceEvents": events}, file)


def _total(name: str, records: list[_Record]) -> KernelProfile:
    def only(*activities: str) -> list[_Record]:
        return [record for record in records if record.activity in activities]

    return KernelProfile(
        name,
        calls=len(only("launch")),
        device_seconds=sum(record.seconds for record in only("launch")),
        compile_seconds=sum(record.seconds for record in only("compile", "load")),
        transfer_seconds=sum(record.seconds for record in only("to_device", "to_host")),
        bytes_to_device=sum(record.bytes for record in only("to_device")),
        bytes_to_host=sum(record.bytes for record in only("to_host")),
    )


@contextmanager
def profile() -> Iterator[Profile]:
    """Records the builds, launches and transfers of all threads: `with pk.profile() as p:`.

    It waits for queued launches at both ends. Launches in the Debug space are not recorded.
    """
    _native.fence()
    result, recording = Profile(), _native.Recording()
    try:
        yield result
        _native.fence()
    finally:
        result._records = list(map(_Record._make, recording.records()))
        # A traceback would keep it recording.
        del recording
