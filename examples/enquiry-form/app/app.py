"""An enquiry form on SQLite. Run it as `python3 app.py PORT [DATABASE]`."""

import json
import sqlite3
import sys
from contextlib import closing
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

PAGE = Path(__file__).with_name("form.html").read_text()
REQUIRED = {"name": "Name", "email": "Email", "message": "Message"}
# Entry n takes a database from version n to n + 1. Never edit one; add another.
MIGRATIONS = [
    "CREATE TABLE enquiries (id INTEGER PRIMARY KEY, operation TEXT, name TEXT, email TEXT, message TEXT)",
]


def connect(path: str) -> sqlite3.Connection:
    database = sqlite3.connect(path, isolation_level=None)
    database.row_factory = sqlite3.Row
    version = database.execute("PRAGMA user_version").fetchone()[0]
    for number, migration in enumerate(MIGRATIONS[version:], version + 1):
        database.executescript(f"BEGIN; {migration}; PRAGMA user_version = {number}; COMMIT")
    return database


def errors(fields: dict[str, str]) -> list[str]:
    return [f"{label} is required." for name, label in REQUIRED.items() if not fields.get(name, "").strip()]


def store(database: sqlite3.Connection, operation: str | None, fields: dict[str, str]) -> int | None:
    values = (operation, fields["name"], fields["email"], fields["message"])
    insert = "INSERT INTO enquiries (operation, name, email, message) VALUES (?, ?, ?, ?)"
    return database.execute(insert, values).lastrowid


def find(database: sqlite3.Connection, wanted: dict[str, str]) -> list[dict[str, object]]:
    records = map(dict, database.execute("SELECT * FROM enquiries ORDER BY id"))
    return [
        record for record in records if all(str(record.get(name)) == value for name, value in wanted.items())
    ]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        address = urlsplit(self.path)
        if address.path == "/enquiries":
            with closing(connect(DATABASE)) as database:
                self.answer(200, find(database, dict(parse_qsl(address.query))))
        elif address.path == "/":
            self.show(200, [])
        else:
            self.answer(404, {"errors": ["There is no such page."]})

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        is_api = self.path == "/enquiries"
        given = json.loads(body).items() if is_api else parse_qsl(body)
        fields = {name: str(value) for name, value in given if value is not None}
        if problems := errors(fields):
            return self.answer(422, {"errors": problems}) if is_api else self.show(422, problems)
        with closing(connect(DATABASE)) as database:
            number = store(database, self.headers.get("Idempotency-Key"), fields)
        return (
            self.answer(201, {"id": number})
            if is_api
            else self.show(201, ["Thank you. We have your enquiry."])
        )

    def show(self, status: int, notices: list[str]) -> None:
        self.send(
            status, "text/html; charset=utf-8", PAGE.replace("<!-- notices -->", escape(" ".join(notices)))
        )

    def answer(self, status: int, value: object) -> None:
        self.send(status, "application/json", json.dumps(value))

    def send(self, status: int, kind: str, body: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body.encode())


DATABASE = ":memory:"

if __name__ == "__main__":
    DATABASE = sys.argv[2] if len(sys.argv) > 2 else "enquiries.sqlite"
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
