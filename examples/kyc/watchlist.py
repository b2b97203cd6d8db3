"""Stands in for a screening service: POST {"name": ...} and get {"matches": [...]}."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LISTED = ["Example Front", "Sample Offshore"]


class Screenings(BaseHTTPRequestHandler):
    def do_POST(self):
        name = str(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["name"]).casefold()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"matches": [it for it in LISTED if it.casefold() in name]}).encode())


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", 8099), Screenings).serve_forever()
