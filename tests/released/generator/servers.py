"""Loopback servers: a scripted judge, a proxy for the Langfuse stand-in, and a bucket that refuses everything."""

import http.client
import json
import re
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote_plus

from conversations import Json


class Handler(BaseHTTPRequestHandler):
    server: "Server"

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.server.holds(unquote_plus(self.path) + body.decode(errors="replace")):
            self.server.held.set()
            threading.Event().wait()
        status, reply = self.server.answer(self, body)
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_POST = do_GET
    do_PUT = do_GET

    def log_message(self, format: str, *args: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.held = threading.Event()
        self.hold(lambda _: False)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def hold(self, holds: Callable[[str], bool]) -> None:
        """Never answers the requests whose address and body `holds` accepts."""
        self.holds = holds
        self.held.clear()

    def answer(self, request: Handler, body: bytes) -> tuple[int, bytes]:
        raise NotImplementedError


class Forbidden(Server):
    def answer(self, request: Handler, body: bytes) -> tuple[int, bytes]:
        return 403, b""


class Proxy(Server):
    def __init__(self, port: int) -> None:
        self.upstream_port = port
        super().__init__()

    def answer(self, request: Handler, body: bytes) -> tuple[int, bytes]:
        upstream = http.client.HTTPConnection("127.0.0.1", self.upstream_port)
        upstream.request(request.command, request.path, body, dict(request.headers))
        reply = upstream.getresponse()
        return reply.status, reply.read()


class Judge(Server):
    def __init__(self, script: list[Json]) -> None:
        self.script = script
        self.asked: list[str] = []
        self.out_of_credit = False
        super().__init__()

    def answer(self, request: Handler, body: bytes) -> tuple[int, bytes]:
        if self.out_of_credit:
            return 402, b"{}"
        system, user = (message["content"] for message in json.loads(body)["messages"][:2])
        level = "session" if "inferredCsiScore" in system else "turn"
        messages = re.findall("<customer>(.*?)</customer>", user)
        customer = messages[0 if level == "session" else -1].replace("[CPF_1]", "529.982.247-25")
        self.asked.append(f"{level}: {customer}")
        verdict = next(it["verdict"] for it in self.script if (it["level"], it["customer"]) == (level, customer))
        content = json.dumps(verdict) if verdict else "I cannot say."
        usage = {"prompt_tokens": 900, "completion_tokens": 40, "prompt_tokens_details": {"cached_tokens": 600}}
        choice = {"message": {"role": "assistant", "content": content}, "finish_reason": "stop"}
        return 200, json.dumps({"choices": [choice], "usage": usage}).encode()
