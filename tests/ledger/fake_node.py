"""A node on loopback that a test can make misbehave: an embedded chain, or a proxy before a real node."""

import json
import threading
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

from web3 import HTTPProvider

from isletguard.ledger.chain.embedded import EmbeddedProvider
from isletguard.ledger.chain.journal import Attempt

HANG_UP = object()


def error(message, code=-32005, status=200, **more):
    return {"error": {"code": code, "message": message, **more}, "status": status}


class FakeNode:
    """`faults` maps a method to a function of its parameters, which answers in the chain's place."""

    def __init__(self, upstream=None):
        self.provider = HTTPProvider(upstream) if upstream else EmbeddedProvider(None)
        self.faults, self.url, self.asked = {}, None, []

    def honest(self, method, *params):
        return self.provider.make_request(method, params)

    def answer(self, method, params):
        self.asked.append(method)
        return self.faults[method](*params) if method in self.faults else self.honest(method, *params)

    def turn_public(self):
        self.faults["web3_clientVersion"] = lambda: {"result": "Geth/v1.16.0"}

    def turn_besu(self):
        """As its QBFT tutorial starts it: no web3_ methods, and blocks that are final at once."""
        self.faults["web3_clientVersion"] = lambda: error("Method not enabled", -32604)
        self.amend("eth_getBlockByNumber", mixHash="0x" + b"ctical byzantine fault tolerance".hex())

    def amend(self, method, **fields):
        def amended(*params):
            answer = self.honest(method, *params)
            return answer | {"result": answer["result"] | fields} if answer.get("result") else answer

        self.faults[method] = amended

    def fail(self, method, answer, times=1):
        """Give this answer so many times, and then honest ones."""
        answers = [answer] * times
        self.faults[method] = lambda *params: answers.pop() if answers else self.honest(method, *params)

    def limit_logs(self, blocks, answer):
        def limited(query):
            too_wide = int(query["toBlock"], 16) - int(query["fromBlock"], 16) >= blocks
            return answer if too_wide else self.honest("eth_getLogs", query)

        self.faults["eth_getLogs"] = limited

    def pool_like_geth(self):
        """Keep a transaction that offers under `least_price_wei`, and count it in the pending nonce."""
        pool = {}

        def send(raw):
            sent = Attempt.of(bytes.fromhex(raw[2:]))
            if (old := pool.get(sent.nonce)) and sent.gas_price_wei < old.gas_price_wei * 11 // 10:
                return error("replacement transaction underpriced", -32000)
            pool[sent.nonce] = sent
            if min(pool) == sent.nonce and sent.gas_price_wei >= self.least_price_wei:
                del pool[sent.nonce]
                return self.honest("eth_sendRawTransaction", raw)
            return {"result": sent.hash}

        def nonce(address, tag):
            own = [each.nonce for each in pool.values() if each.transaction.sender.lower() == address.lower()]
            if own and tag == "pending":
                return {"result": hex(max(own) + 1)}
            return self.honest("eth_getTransactionCount", address, tag)

        def lookup(name):
            if held := next((each.transaction for each in pool.values() if each.hash == name), None):
                return {"result": {"from": held.sender, "to": held.to, "input": held.data.hex()}}
            return self.honest("eth_getTransactionByHash", name)

        self.least_price_wei = 0
        self.faults |= {
            "eth_sendRawTransaction": send,
            "eth_getTransactionCount": nonce,
            "eth_getTransactionByHash": lookup,
        }

    def unindex(self):
        """Like geth, forget the hashes of all transactions so far, and keep their blocks."""
        head = int(self.honest("eth_blockNumber")["result"], 16)

        def lookup(method, transaction):
            receipt = self.honest("eth_getTransactionReceipt", transaction)["result"]
            is_old = receipt and int(receipt["blockNumber"], 16) <= head
            return {"result": None} if is_old else self.honest(method, transaction)

        for method in ("eth_getTransactionReceipt", "eth_getTransactionByHash"):
            self.faults[method] = partial(lookup, method)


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
def fake_node(upstream=None):
    node = FakeNode(upstream)

    def respond(_, body):
        request = json.loads(body)
        answer = node.answer(request["method"], request["params"])
        if answer is HANG_UP:
            return answer
        fields = answer | {"jsonrpc": "2.0", "id": request["id"]}
        return fields.pop("status", 200), json.dumps(fields).encode()

    with serve(respond) as node.url:
        yield node
