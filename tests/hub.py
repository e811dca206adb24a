"""A Hugging Face hub on loopback."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class HubHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        parts = self.path.partition("?")[0].strip("/").split("/")
        listing = parts[0] == "api"
        files = self.server.repos.get("/".join(parts[2:4] if listing else parts[:2]))
        if files is None:
            self.send_error(404)
            return b""
        entries = {"id": "any", "siblings": [{"rfilename": name} for name in files]}
        body = json.dumps(entries).encode() if listing else files["/".join(parts[4:])]
        body = self.server.sign_in_page or body
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", "a" * 40)
        self.end_headers()
        return body

    def do_GET(self):
        body = self.do_HEAD()
        self.server.fetched.append(self.path.partition("?")[0].rpartition("/")[2])
        if self.server.stalls and self.path.endswith(".safetensors"):
            self.server.stalled.set()
            self.rfile.read(1)
        else:
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serving(repos, tmp_path, monkeypatch):
    """Points new processes at a hub that holds these files, by repository and name."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), HubHandler)
    server.repos, server.fetched = repos, []
    server.sign_in_page = None
    server.stalls, server.stalled = False, threading.Event()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    for name in ("HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    yield server
    server.shutdown()
    server.server_close()
