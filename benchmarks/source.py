"""The OpenCL C of benchmarks: whatever a real run leaves in an empty cache."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence


def generated_sources(selection: Sequence[str]) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as cache:

        def run(*arguments: str) -> str:
            environment = os.environ | {"GRANUM_CACHE_DIR": cache}
            command = [sys.executable, "-m", *arguments]
            return subprocess.run(
                command, env=environment, stdout=subprocess.PIPE, text=True
            ).stdout

        report = run("benchmarks", *selection, "--tools=granum", "--rounds=1", "--no-bandwidth")
        if "FAILED" in report:
            yield report
        for entry in json.loads(run("granum", "cache", "list", "--json")):
            yield run("granum", "cache", "show", entry["key"])
