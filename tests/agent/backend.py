"""A backend that takes Pyroscope's requests on loopback, and tells only which windows they were.

It writes its URL to the file "url". The file "plan" says how to answer: "down", "hang", or the start of a window to
refuse, in milliseconds. Each push, of which a window has one for each service, adds its window's start to "asked",
and one that is accepted to "received". One that hangs is accepted, and then never answered. Queries tell what was,
unless the plan is "write-only".
"""

import base64
import gzip
import http.server
import json
import threading
from pathlib import Path

from pyroscope import MATCHER, QUERY, START_NS, fields_of

taken = set()


def note(name, start):
    with Path(name).open("a") as log:
        log.write(f"{start}\n")


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def push(self, series):
        profile = gzip.decompress(base64.b64decode(series["samples"][0]["rawProfile"]))
        start = str(fields_of(profile)[START_NS][0] // 1000000)
        plan = Path("plan").read_text()
        note("asked", start)
        note("logins", self.headers["Authorization"])
        status, code = {"down": (503, "unavailable"), start: (400, "invalid_argument")}.get(plan, (200, ""))
        if status == 200:
            note("received", start)
            taken.add((start, next(label["value"] for label in series["labels"] if label["name"] == "service_name")))
        if plan == "hang":
            threading.Event().wait()
        return status, {"code": code, "message": "as planned"}

    def query(self, request):
        if Path("plan").read_text() == "write-only":
            return 403, {"code": "permission_denied"}
        service = json.loads(dict(MATCHER.findall(request["labelSelector"]))["service_name"])
        return 200, {"flamegraph": {"total": "1"} if (str(request["start"]), service) in taken else {}}

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, answer = self.query(request) if self.path == QUERY else self.push(request["series"][0])
        body = json.dumps(answer).encode()
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
Path("url.new").write_text(f"http://127.0.0.1:{server.server_port}")
Path("url.new").rename("url")
server.serve_forever()
