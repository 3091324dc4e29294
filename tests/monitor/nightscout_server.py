"""A Nightscout site on loopback, which answers as version 1 of the API does, and made-up records for it."""

import gzip
import hashlib
import json
import operator
import re
import threading
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import numpy as np

TOKEN, SECRET = "monitor-0123456789abcdef", "a secret of some length"
OPERATORS = {
    "$gte": operator.ge,
    "$gt": operator.gt,
    "$lte": operator.le,
    "$lt": operator.lt,
    None: operator.eq,
}
TIME_FIELDS = {"entries": "date", "treatments": "created_at", "profile": "startDate"}


def iso(time_s):
    return datetime.fromtimestamp(time_s, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.records = {name: [] for name in TIME_FIELDS}
        self.requests, self.failures, self.max_count, self.last_id = [], [], None, 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client may hang up on a long answer."""

    def add(self, collection, *documents):
        for document in documents:
            self.last_id += 1
            self.records[collection].append({"_id": f"{self.last_id:024x}", **document})

    def export(self, folder):
        folder.mkdir()
        for name, documents in self.records.items():
            (folder / f"{name}.json").write_text(json.dumps(documents))
        return folder

    def select(self, collection, kind, query):
        field, found = TIME_FIELDS[collection], list(self.records[collection])
        conditions = [("type", None, kind)] if kind else []
        for key, value in query.items():
            if (named := re.fullmatch(r"find\[(\w+)\](?:\[(\$\w+)\])?", key)) and collection != "profile":
                conditions.append((named[1], named[2], int(value) if named[1] == "date" else value))
        if collection != "profile" and field not in [name for name, *_ in conditions]:
            since_s = time.time() - 4 * 86400
            conditions.append((field, "$gte", 1000 * since_s if field == "date" else iso(since_s)))
        for name, how, value in conditions:
            found = [each for each in found if name in each and OPERATORS[how](each[name], value)]
        count = min(int(query.get("count", 10)), self.max_count or 10**9)
        return sorted(found, key=lambda each: each[field], reverse=True)[:count]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, address = self.server, urlsplit(self.path)
        site.requests.append(self.path)
        route = re.fullmatch(r"/api/v1/(entries|treatments|profile)(?:/(\w+))?\.json", address.path)
        if site.failures:
            self.answer(*site.failures.pop(0))
        elif self.headers["api-secret"] not in (TOKEN, hashlib.sha1(SECRET.encode()).hexdigest()):
            self.answer(401, {}, f"Unauthorized: {self.headers['api-secret']}".encode())
        elif not route:
            self.answer(404, {}, b"")
        else:
            found = site.select(route[1], route[2], dict(parse_qsl(address.query)))
            self.answer(200, {"Content-Encoding": "gzip"}, gzip.compress(json.dumps(found).encode(), 1))

    def answer(self, status, headers, body):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def entry(time_s, mg_dl):
    return {"type": "sgv", "sgv": mg_dl, "date": round(1000 * time_s), "dateString": iso(time_s)}


def profile(start_s, u_per_h):
    basal = [{"time": "00:00", "value": u_per_h}, {"time": "06:00", "value": u_per_h + 0.2}]
    store = {"Default": {"timezone": "Europe/Berlin", "basal": basal}}
    return {"startDate": iso(start_s), "defaultProfile": "Default", "store": store}


def loop_records(start_s, hours, every_min=5):
    """A loop's entries and treatments, each with the time of its upload, in order."""
    random, records = np.random.default_rng(1000), []
    for minute in range(0, hours * 60, every_min):
        time_s = start_s + 60 * minute
        mg_dl = round(135 + 35 * np.sin(minute / 70) + random.normal(0, 1))
        records.append((time_s, "entries", entry(time_s, mg_dl)))
        treatment = {"created_at": iso(time_s + 20)}
        if minute % 15 == 0:
            rate = {"eventType": "Temp Basal", "duration": 12, "absolute": round(random.uniform(0.4, 1.4), 2)}
            records.append((time_s + 20, "treatments", treatment | rate))
        if minute % 330 == 60:
            meal = {"eventType": "Meal Bolus", "insulin": 4, "carbs": 45}
            records.append((time_s + 20, "treatments", treatment | meal))
    return records
