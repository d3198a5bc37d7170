"""A folder in which the released program is run, on a clock that libfaketime sets."""

import json
import sqlite3
import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

LEDGER = ".af-evaluator/ledger.sqlite"


@dataclass
class Deployment:
    program: Path
    folder: Path
    variables: dict[str, str]

    def start(self, arguments: str, at: str = "2026-08-13 12:00:00", **more: str) -> subprocess.Popen[str]:
        clock = {
            "LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))),
            "FAKETIME": f"@{at}",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_DISABLE_SHM": "1",
            "TZ": "UTC",
        }
        command = [str(self.program), *arguments.split()]
        variables = {**self.variables, **clock, **more}
        return subprocess.Popen(command, cwd=self.folder, env=variables, stdout=subprocess.PIPE, text=True)

    def run(self, arguments: str, at: str = "2026-08-13 12:00:00", status: int = 0) -> str:
        process = self.start(arguments, at)
        output = process.communicate()[0]
        assert process.returncode == status, f"{arguments}: {output}"
        return output

    def json(self, arguments: str) -> Any:  # noqa: ANN401
        return json.loads(self.run(arguments))

    def connect(self) -> closing[sqlite3.Connection]:
        return closing(sqlite3.connect(self.folder / LEDGER, timeout=60, isolation_level=None))

    def column(self, query: str) -> list[Any]:
        """Returns the first column of a query, in which `@` stands for the tables' prefix."""
        with self.connect() as ledger:
            return [row[0] for row in ledger.execute(query.replace("@", "AGENTFW_EVALUATION_"))]

    def write(self, name: str, text: str) -> None:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def wait_until(holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline, "The wait timed out."
        time.sleep(0.005)


def write_lines(path: Path, values: list[Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(it, ensure_ascii=False, separators=(",", ":")) + "\n" for it in values))
