"""Serves the current folder on loopback, over TLS if a certificate and key are given.

It prints its address, and logs each request to standard error.
"""

import ssl
import sys
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path != "/php/packages.json":
            super().do_GET()
            return
        # Composer's index holds whole addresses.
        index = Path("php/packages.json").read_text().replace("MIRROR", address)
        self.send_response(200)
        self.send_header("Content-Length", str(len(index)))
        self.end_headers()
        self.wfile.write(index.encode())


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
address = f"{'https' if sys.argv[1:] else 'http'}://127.0.0.1:{server.server_port}"
if sys.argv[1:]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[1], sys.argv[2])
    server.socket = context.wrap_socket(server.socket, server_side=True)
print(address, flush=True)
server.serve_forever()
