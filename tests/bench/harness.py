"""Starts stand-ins on loopback, and measures programs that run against them."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

PROGRAMS = Path(sys.argv[1]).resolve()
DAY = "2026-08-13"
NO_TELEMETRY = {
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "DEEPEVAL_TELEMETRY_OPT_OUT": "1",
    "OTEL_SDK_DISABLED": "true",
    "DO_NOT_TRACK": "1",
}
Variables = dict[str, str]


@dataclass
class Measured:
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str


@contextmanager
def stand_in(arguments: str) -> Iterator[Variables]:
    """Gives the variables that point to it."""
    with subprocess.Popen(
        [PROGRAMS / "stand-in", *arguments.split()], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        try:
            assert server.stdout
            lines = [server.stdout.readline() for _ in range(4 if arguments.startswith("llm") else 3)]
            yield {line.split("=")[0].split()[1]: line.split("=")[1].strip() for line in lines}
        finally:
            server.kill()


def fetch(address: str, headers: Variables | None = None, body: bytes | None = None) -> bytes:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(address, body, headers=headers or {})) as reply:
        return bytes(reply.read())


def counts(address: str) -> dict[str, int]:
    """What a stand-in has served since it was last asked."""
    return dict(json.loads(fetch(f"{address}/counts")))


@contextmanager
def folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="af-bench-") as path:
        yield Path(path)


def measure(
    command: list[str], variables: Variables, where: Path, stop_after: float | None = None, may_fail: bool = False
) -> Measured:
    began, peak = time.monotonic(), [0.0]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        environment = {**variables, **NO_TELEMETRY, "HOME": str(where)}
        process = subprocess.Popen(command, env=environment, cwd=where, stdout=output, stderr=log)

        # wait4's own figure for memory starts from this script's, which the child had before it became the program.
        def watch() -> None:
            while megabytes := peak_megabytes(process.pid):
                peak[0] = megabytes
                if stop_after and time.monotonic() - began > stop_after:
                    process.kill()
                time.sleep(0.02 if time.monotonic() - began > 0.2 else 0.002)

        threading.Thread(target=watch, daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - began
        output.seek(0)
        log.seek(0)
        was_stopped = stop_after and seconds > stop_after
        if status and not was_stopped and not (may_fail and os.WIFEXITED(status)):
            sys.exit(f"{command} failed: {log.read()[-2000:]}")
        return Measured(seconds, usage.ru_utime + usage.ru_stime, peak[0], output.read())


def peak_megabytes(pid: int) -> float:
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return 0
    return sum(int(line.split()[1]) / 1024 for line in lines if line.startswith("VmHWM"))


def evaluator(arguments: str, variables: Variables, where: Path) -> Measured:
    return measure([str(PROGRAMS / "af-evaluator"), "--json", *arguments.split()], variables, where)


def night(variables: Variables, percentage: float = 1) -> Measured:
    """The whole job, on an empty ledger."""
    with folder() as where:
        (where / "agents.yaml").write_text(f"agents: [{{agentId: billing, percentage: {percentage}}}]")
        return evaluator(f"run-agents --date {DAY}", {**variables, "AGENTS_CONFIG_PATH": "agents.yaml"}, where)


def show(name: str, figures: str) -> None:
    print(f"{name:<42} {figures}", flush=True)
