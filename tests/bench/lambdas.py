"""Takes one batch through the function binaries, each in a fresh process, behind a minimal Lambda runtime API."""

import json
import subprocess
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from harness import DAY, PROGRAMS, Variables, folder, peak_megabytes, show, stand_in


def invoke(name: str, event: object, variables: Variables, where: Path) -> str:
    """Shows the time until the function asks for work, the time that the work takes, and its memory."""
    moments, answers = [time.monotonic()], []

    class Runtime(BaseHTTPRequestHandler):
        def reply(self, body: bytes) -> None:
            moments.append(time.monotonic())
            self.send_response(200)
            self.send_header("lambda-runtime-aws-request-id", "bench")
            self.send_header("lambda-runtime-deadline-ms", "0")
            self.send_header("lambda-runtime-invoked-function-arn", name)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def do_GET(self) -> None:
            self.reply(json.dumps(event).encode())

        def do_POST(self) -> None:
            answers.append((self.path, self.rfile.read(int(self.headers["content-length"])).decode()))
            self.reply(b"")

        def log_message(self, *_: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Runtime) as server:
        runtime = {f"AWS_LAMBDA_FUNCTION_{key}": "1" for key in ["NAME", "MEMORY_SIZE", "VERSION"]}
        environment = variables | runtime | {"AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{server.server_port}"}
        moments[0] = time.monotonic()
        with subprocess.Popen([PROGRAMS / name], env=environment, cwd=where, stdout=subprocess.DEVNULL) as function:
            server.handle_request()
            server.handle_request()
            megabytes = peak_megabytes(function.pid)
            function.kill()
    assert answers[0][0].endswith("/response"), answers
    start, call = ((moments[n + 1] - moments[n]) * 1000 for n in (0, 1))
    show(f"function {name}", f"starts in {start:.0f} ms, first call {call:.0f} ms, {megabytes:.0f} MB")
    return answers[0][1]


def functions() -> None:
    with stand_in(f"langfuse --date {DAY} --sessions 36") as source, stand_in("llm") as llm, folder() as where:
        variables = source | llm | {"BATCH_SIZE": "300"}
        start = json.loads((Path(__file__).parents[2] / "functions/plan/event.json").read_text())
        planned = json.loads(invoke("plan", start | {"input": {"date": DAY}}, variables, where))
        run = planned["agents"][0]["run"]
        workers = {"agents": 1, "agents_at_once": 1, "batches_at_once": 1}
        for name, event in [
            ("collect", {"run": run}),
            ("sample", run),
            ("collect", {"run": run, "batch": 1}),
            ("judge", {"run": run, "batch": 1} | workers),
            ("aggregate", run),
            ("export", run),
            ("audit", {"run": run, "stage": "completed"}),
            ("problems", run),
            ("settle", {"execution": "local", "agents": planned["agents"]}),
        ]:
            invoke(name, event, variables, where)
