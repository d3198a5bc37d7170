"""Takes a night through the function binaries, each in a process of its own, behind a minimal Lambda runtime API."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from harness import DAY, PROGRAMS, Variables, folder, peak_megabytes, show, stand_in

NAMES = ["plan", "collect", "sample", "judge", "aggregate", "export", "audit", "problems", "settle"]


@dataclass
class Timing:
    """What one function took."""

    start_seconds: float = 0
    call_seconds: list[float] = field(default_factory=list)
    megabytes: float = 0


class Function(HTTPServer):
    """The runtime API of one function, whose process starts with its first call and then stays warm."""

    def __init__(self, name: str, variables: Variables, where: Path) -> None:
        super().__init__(("127.0.0.1", 0), RuntimeHandler)
        runtime = {f"AWS_LAMBDA_FUNCTION_{key}": "1" for key in ["NAME", "MEMORY_SIZE", "VERSION"]}
        self.environment = variables | runtime | {"AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{self.server_port}"}
        self.name = name
        self.where = where
        self.process: subprocess.Popen[bytes] | None = None
        self.timing = Timing()
        self.event = b""
        self.answer = ("", b"")

    def call(self, event: object) -> bytes:
        self.event = json.dumps(event).encode()
        began = time.monotonic()
        if not self.process:
            self.process = subprocess.Popen(
                [PROGRAMS / self.name], env=self.environment, cwd=self.where, stdout=subprocess.DEVNULL
            )
        self.handle_request()
        asked = time.monotonic()
        self.handle_request()
        self.timing.start_seconds = self.timing.start_seconds or asked - began
        self.timing.call_seconds.append(time.monotonic() - asked)
        self.timing.megabytes = peak_megabytes(self.process.pid)
        path, body = self.answer
        assert path.endswith("/response"), body
        return body

    def server_close(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
        super().server_close()


class RuntimeHandler(BaseHTTPRequestHandler):
    server: Function

    def reply(self, body: bytes) -> None:
        self.send_response(200)
        self.send_header("lambda-runtime-aws-request-id", "bench")
        self.send_header("lambda-runtime-deadline-ms", "0")
        self.send_header("lambda-runtime-invoked-function-arn", self.server.name)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        self.reply(self.server.event)

    def do_POST(self) -> None:
        self.server.answer = (self.path, self.rfile.read(int(self.headers["content-length"])))
        self.reply(b"")

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def all_functions(variables: Variables, where: Path) -> Iterator[dict[str, Function]]:
    with ExitStack() as stack:
        yield {name: stack.enter_context(Function(name, variables, where)) for name in NAMES}


def night_in_functions(variables: Variables, where: Path, request: dict[str, object]) -> dict[str, Timing]:
    """Calls the functions in the state machines' order, one at a time. `request` is the execution's input."""
    start = json.loads((Path(__file__).parents[2] / "functions/plan/event.json").read_text())
    workers = {"agents": 1, "agents_at_once": 1, "batches_at_once": 1}
    with all_functions(variables, where) as function:
        planned = function["plan"].call(start | {"input": {"date": DAY} | request})
        agents = json.loads(planned)["agents"]
        for run in [agent["run"] for agent in agents]:
            function["audit"].call({"run": run, "stage": "created"})
            function["collect"].call({"run": run})
            sample = json.loads(function["sample"].call(run))
            for batch in range(1, sample["batches"] + 1):
                function["collect"].call({"run": run, "batch": batch})
                function["judge"].call({"run": run, "batch": batch} | workers)
            function["aggregate"].call(run)
            function["export"].call(run)
            function["audit"].call({"run": run, "stage": "completed"})
            function["problems"].call(run)
        function["settle"].call({"execution": "local", "agents": agents})
        return {name: function[name].timing for name in NAMES}


def functions() -> None:
    with stand_in(f"langfuse --date {DAY} --sessions 36") as source, stand_in("llm") as llm, folder() as where:
        for name, timing in night_in_functions(source | llm | {"BATCH_SIZE": "300"}, where, {}).items():
            start = f"starts in {timing.start_seconds * 1000:.0f} ms"
            calls = f"longest call {max(timing.call_seconds) * 1000:.0f} ms"
            show(f"function {name}", f"{start}, {calls}, {timing.megabytes:.0f} MB")
