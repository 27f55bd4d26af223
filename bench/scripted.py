"""A scripted server for the chat and Responses APIs, which notes when each turn begins and ends."""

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

    def take_turn(self, body: bytes) -> Call | None:
        # The body is not parsed, so that a long history costs the mock little. One without tools asks for a summary.
        if b'"tools":' not in body:
            return None
        received, call = time.monotonic(), self.script(len(self.turns))
        self.turns.append(Turn(received, time.monotonic()))
        return call

    def responses(self, body: bytes) -> str:
        """The reply as a stream of events, which is the only form that Codex takes."""
        number, text = len(self.turns), [{"type": "output_text", "text": "done"}]
        item: dict[str, object] = {"type": "message", "role": "assistant", "content": text}
        if call := self.take_turn(body):
            item = {"type": "function_call", "name": call[0], "arguments": json.dumps(call[1])}
            item["call_id"] = f"call_{number}"
        usage = {"input_tokens": 1000, "output_tokens": 1000, "total_tokens": 2000}
        events: list[dict[str, object]] = [
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": f"response-{number}", "usage": usage}},
        ]
        return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)

    def chat(self, body: bytes) -> dict[str, object]:
        number = len(self.turns)
        message: dict[str, object] = {"role": "assistant", "content": "done"}
        if call := self.take_turn(body):
            function = {"name": call[0], "arguments": json.dumps(call[1])}
            message["content"] = f"step {number}"
            message["tool_calls"] = [{"id": f"call_{number}", "type": "function", "function": function}]
        reason = "tool_calls" if "tool_calls" in message else "stop"
        return {
            "id": f"chat-{time.monotonic()}",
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
        is_stream = self.path.endswith("/responses")
        reply = (self.server.responses(body) if is_stream else json.dumps(self.server.chat(body))).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if is_stream else "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, format: str, *args: object) -> None:
        pass
