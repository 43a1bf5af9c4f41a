"""A stand-in for wandb's service, on loopback. It keeps what a run's page would show."""

import contextlib
import gzip
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class StoredRun:
    lines: dict[int, dict] = field(default_factory=dict)
    """Its history by line number. A client that does not resume writes over the first lines."""
    summary: dict = field(default_factory=dict)
    config: str = "{}"

    @property
    def history(self):
        return [self.lines[number] for number in sorted(self.lines)]


class WandbServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.runs: dict[str, StoredRun] = {}
        self.stalls = None
        """A request whose path holds this text gets no answer."""
        self.closing = threading.Event()

    def answer_query(self, query, given):
        project = {"id": "p", "name": "mixjax", "entity": {"id": "e", "name": "team"}}
        match re.search(r"(?:query|mutation) (\w+)", query)[1]:
            case "UpsertBucket":
                name = given.get("name") or given["id"]
                run = self.runs.setdefault(name, StoredRun())
                run.config = given.get("config") or run.config
                return {"upsertBucket": {"bucket": {"id": name, "name": name, "project": project}}}
            case "RunResumeStatus":
                return {"model": {**project, "bucket": self.status(given["name"])}}
            case "CreateRunFiles":
                files = [{"name": name, "uploadUrl": f"{self.url}/put"} for name in given["files"]]
                return {"createRunFiles": {"runID": "r", "uploadHeaders": [], "files": files}}
        return {}

    def status(self, name):
        if (run := self.runs.get(name)) is None:
            return None
        return {
            "id": name,
            "name": name,
            "config": run.config,
            "summaryMetrics": json.dumps(run.summary),
            "historyTail": json.dumps([json.dumps(row) for row in run.history[-1:]]),
            "historyLineCount": len(run.lines),
            "eventsTail": "[]",
            "eventsLineCount": 0,
            "logLineCount": 0,
            "wandbConfig": '{"t": {}}',
        }

    def store_lines(self, name, files):
        run = self.runs[name]
        if part := files.get("wandb-history.jsonl"):
            run.lines |= dict(enumerate(map(json.loads, part["content"]), part["offset"]))
        if part := files.get("wandb-summary.json"):
            run.summary = json.loads(part["content"][-1])


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, answer = self.rfile.read(int(self.headers.get("Content-Length", 0))), {}
        if self.server.stalls is not None and self.server.stalls in self.path:
            self.server.closing.wait()
            return
        if self.headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        if self.path == "/graphql":
            request = json.loads(body)
            answer = {"data": self.server.answer_query(request["query"], request.get("variables"))}
        elif self.path.endswith("/file_stream"):
            self.server.store_lines(self.path.split("/")[-2], json.loads(body).get("files") or {})
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_PUT = do_POST

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def serving():
    with WandbServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
