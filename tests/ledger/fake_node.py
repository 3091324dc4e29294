"""An embedded chain served over HTTP on loopback, which a test can make misbehave."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from isletguard.ledger.chain.embedded import EmbeddedProvider

HANG_UP = object()


def error(message):
    return {"error": {"code": -32005, "message": message}}


class FakeNode:
    """`faults` maps a method to a function of its parameters, which answers in the chain's place."""

    def __init__(self):
        self.provider, self.faults, self.url = EmbeddedProvider(None), {}, None

    def honest(self, method, *params):
        return self.provider.make_request(method, params)

    def answer(self, method, params):
        return self.faults[method](*params) if method in self.faults else self.honest(method, *params)

    def turn_public(self):
        self.faults["web3_clientVersion"] = lambda: {"result": "Geth/v1.16.0"}


@contextmanager
def serve(respond):
    """`respond` takes a path and a body, and gives a status and a body, or HANG_UP."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            if self.headers.get("Transfer-Encoding") == "chunked":
                body = b""
                while size := int(self.rfile.readline(), 16):
                    body += self.rfile.read(size + 2)[:-2]
                self.rfile.readline()
            else:
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            response = respond(self.path, body)
            if response is not HANG_UP:
                self.send_response(response[0])
                self.end_headers()
                self.wfile.write(response[1])

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()


@contextmanager
def fake_node():
    node = FakeNode()

    def respond(_, body):
        request = json.loads(body)
        answer = node.answer(request["method"], request["params"])
        if answer is HANG_UP:
            return answer
        return 200, json.dumps(answer | {"jsonrpc": "2.0", "id": request["id"]}).encode()

    with serve(respond) as node.url:
        yield node
