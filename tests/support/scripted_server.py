"""A scripted HTTP server on loopback. It tests the client's behavior, not a model's accuracy."""

import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ADDS = "```python\ndef solution(lead=22, lost=8):\n    return lead + lost\n```"


@dataclass
class Response:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class ReceivedRequest:
    path: str
    headers: dict
    body: dict
    time: float

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]


def chat(text, finish="stop", model="scripted", **message):
    choice = {"index": 0, "finish_reason": finish}
    choice["message"] = {"role": "assistant", "content": text, **message}
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
    fields = {"id": "1", "object": "chat.completion", "created": 1, "model": model}
    return Response({**fields, "choices": [choice], "usage": usage, "provider": "scripted"})


def failure(status, message, headers=None, **details):
    return Response({"error": {"message": message, **details}}, status, headers or {})


class ScriptedServer(ThreadingHTTPServer):
    """`reply` is a string, a `Response`, a list of successive ones, or a callable."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reply = ADDS
        self.seen = []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def build_response(self, request):
        self.seen.append(request)
        reply = self.reply(request) if callable(self.reply) else self.reply
        if isinstance(reply, list):
            reply = reply.pop(0) if len(reply) > 1 else reply[0]
        return chat(reply) if isinstance(reply, str) else reply

    def handle_error(self, request, client_address):
        """Ignore connection errors, since some tests disconnect deliberately."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def handle_request(self):
        request_body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = ReceivedRequest(
            self.path, headers, json.loads(request_body or "{}"), time.monotonic()
        )
        response = self.server.build_response(request)
        body = response.body
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(response.status)
        default_headers = {"Content-Type": "application/json", "Content-Length": str(len(content))}
        for name, value in (default_headers | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = handle_request

    def log_message(self, *args):
        pass
