"""A client with an idle pool asks a slow server, its child, until it is killed. It makes the file `ready` first."""

import concurrent.futures
import http.client
import http.server
import os
import pathlib
import threading
import time

DELAY_S = 0.2
POOL = 8


class SlowHandler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        time.sleep(DELAY_S)
        self.send_response_only(204)
        self.end_headers()


def fetch_price(connection):
    connection.request("GET", "/")
    connection.getresponse().read()


def checkout(port):
    pool = concurrent.futures.ThreadPoolExecutor(POOL)
    barrier = threading.Barrier(POOL)
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    list(pool.map(lambda _: barrier.wait(), range(POOL)))
    fetch_price(connection)
    pathlib.Path("ready").touch()
    while True:
        fetch_price(connection)


server = http.server.HTTPServer(("127.0.0.1", 0), SlowHandler)
if os.fork():
    checkout(server.server_port)
else:
    server.handle_request()
