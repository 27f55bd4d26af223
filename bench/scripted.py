"""A scripted chat completions server that notes when each turn begins and ends."""

import json
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

Call = tuple[str, dict[str, str]]


@dataclass(frozen=True)
class Turn:
    received: float
    answered: float


class Mock(ThreadingHTTPServer):
    """`script` gives the call for each turn, or None for a reply in plain text."""

    def __init__(self, script: Callable[[int], Call | None]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.script = script
        self.turns: list[Turn] = []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def chat(self, body: bytes) -> dict[str, object]:
        received, number = time.monotonic(), len(self.turns)
        message: dict[str, object] = {"role": "assistant", "content": "done"}
        # The body is not parsed, so that a long history costs the mock little. One without tools asks for a summary.
        if b'"tools":' in body:
            if call := self.script(number):
                function = {"name": call[0], "arguments": json.dumps(call[1])}
                message["content"] = f"step {number}"
                message["tool_calls"] = [{"id": f"call_{number}", "type": "function", "function": function}]
            self.turns.append(Turn(received, time.monotonic()))
        reason = "tool_calls" if "tool_calls" in message else "stop"
        return {
            "id": f"chat-{received}",
            "object": "chat.completion",
            "created": 0,
            "model": "mock-model",
            "usage": {"prompt_tokens": 1000, "completion_tokens": 1000, "total_tokens": 2000},
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        }


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = 1 << 16  # The head and the body leave in one write.
    server: Mock

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = json.dumps(self.server.chat(body)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, format: str, *args: object) -> None:
        pass
