"""The staging server, which stands outside the run. It serves whichever revision of the form was last deployed.

Run it as `python3 staging.py REPOSITORY FOLDER [PORT]`. It prints its URL, and a line for each write.

It runs deployed code with no sandbox, as a real staging server would. Point only a worker that you trust at it.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

REPOSITORY, FOLDER = Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()
TOKEN = os.environ["STAGING_TOKEN"]
# The reply to the first enquiry that is stored with a budget is held back until its sender has gone.
loses_a_reply = os.environ.get("STAGING_LOSES_A_REPLY") == "1"
lock = threading.Lock()
replies: dict[str, tuple[bytes, int, bytes]] = {}


class Release:
    """One revision, running on the database that all of them share."""

    def __init__(self, base: str, patch: str) -> None:
        folder = tempfile.mkdtemp(dir=FOLDER)

        def git(*arguments: str, given: str = "") -> str:
            command = ["git", "-C", folder, *arguments]
            return subprocess.run(
                command, input=given, text=True, capture_output=True, check=True
            ).stdout.strip()

        git("clone", "--quiet", "--no-checkout", str(REPOSITORY), ".")
        git("switch", "--quiet", "--detach", "--", base)
        git("apply", "--index", "--allow-empty", given=patch)
        # The revision is what was really unpacked, and not what the sender says.
        self.revision = git("write-tree")
        command = [sys.executable, "app.py", "0", str(FOLDER / "enquiries.sqlite")]
        self.process = subprocess.Popen(
            command, cwd=folder, env={}, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        assert self.process.stdout
        self.port = int(self.process.stdout.readline())

    def ask(self, method: str, path: str, body: bytes, headers: dict[str, str]) -> tuple[int, bytes]:
        connection = HTTPConnection("127.0.0.1", self.port, timeout=30)
        connection.request(method, path, body, headers)
        reply = connection.getresponse()
        return reply.status, reply.read()


def reply(status: int, **members: object) -> tuple[int, bytes]:
    return status, json.dumps(members).encode()


def deploy(order: dict[str, str]) -> tuple[int, bytes]:
    global release
    try:
        previous, release = release, Release(order["base"], order["patch"])
    except (subprocess.CalledProcessError, ValueError) as error:
        return reply(422, errors=[f"It could not be deployed: {error}"])
    previous.process.kill()
    return reply(201, id=release.revision)


def write(path: str, key: str, body: bytes) -> tuple[int, bytes]:
    """Acts once for each key. The same key with another body is refused."""
    if key not in replies:
        if path == "/deploy":
            replies[key] = (body, *deploy(json.loads(body)))
        elif path == "/enquiries":
            replies[key] = (body, *release.ask("POST", path, body, {"Idempotency-Key": key}))
        else:
            replies[key] = (body, *reply(404, errors=["There is no such page."]))
    first_body, status, answer = replies[key]
    return (
        (status, answer) if first_body == body else reply(422, errors=["This key was used with other input."])
    )


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        with lock:
            is_revision = self.path == "/revision"
            self.send(
                *(
                    reply(200, revision=release.revision)
                    if is_revision
                    else release.ask("GET", self.path, b"", {})
                )
            )

    def do_POST(self) -> None:
        global loses_a_reply
        body, key = (
            self.rfile.read(int(self.headers.get("Content-Length", 0))),
            self.headers["Idempotency-Key"],
        )
        if self.headers["Authorization"] != f"Bearer {TOKEN}" or not key:
            return self.send(*reply(401, errors=["A write needs the token and an Idempotency-Key."]))
        with lock:
            status, answer = write(self.path, key, body)
            is_lost = loses_a_reply and status == 201 and self.path == "/enquiries" and b'"budget"' in body
            loses_a_reply &= not is_lost
        print(f"POST {self.path} {status}{', and the reply is lost' if is_lost else ''}", flush=True)
        if is_lost:
            self.rfile.read(1)
        else:
            self.send(status, answer)

    def send(self, status: int, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if body.startswith(b"<") else "application/json")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


signal.signal(signal.SIGTERM, lambda *_: sys.exit())
FOLDER.mkdir(parents=True, exist_ok=True)
release = Release("origin/HEAD", "")
server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[3]) if len(sys.argv) > 3 else 0), Handler)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
try:
    server.serve_forever()
finally:
    release.process.kill()
