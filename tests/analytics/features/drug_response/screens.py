"""Small simulated screens, and a stand-in for a chat service."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cohortlens
from cohortlens.data.examples import simulated_screen

QUICK = {"folds": 3, "searches": 2}


def frames(**size):
    """The responses and the mutations."""
    return [table.frame for table in simulated_screen.tables(**{"lines": 24, "drugs": 6} | size)]


def write(folder, *tables):
    paths = [folder / f"table{number}.csv" for number in range(len(tables))]
    for table, path in zip(tables, paths, strict=True):
        table.write_csv(path)
    return paths


def load(folder, *tables):
    return cohortlens.load(*write(folder, *tables))


def completion(words, reason="stop"):
    choice = {"index": 0, "message": {"role": "assistant", "content": words}, "finish_reason": reason}
    return json.dumps({"object": "chat.completion", "choices": [choice]}).encode()


@contextmanager
def mock_chat(*replies):
    """Yields an address and the requests that reach it. A reply is (status, body or chunks[, headers])."""
    received, waiting = [], list(replies)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append((self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            status, body, *headers = waiting.pop(0)
            self.send_response(status)
            for name, value in (headers[0] if headers else {}).items():
                self.send_header(name, value)
            self.end_headers()
            for chunk in [body] if isinstance(body, bytes) else body:
                self.wfile.write(chunk)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", received
        finally:
            server.shutdown()
