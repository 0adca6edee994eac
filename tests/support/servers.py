"""Servers on 127.0.0.1 that stand in for GitHub's archives and for the model hub."""

import gzip
import hashlib
import io
import json
import tarfile
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

from morphstore.downloads.sources import parse_repository

COMMIT = "c0" * 20


@dataclass
class Server:
    """A page is bytes, or a function that answers a request."""

    url: str = ""
    pages: dict = field(default_factory=dict)
    requests: list = field(default_factory=list)
    etags: dict = field(default_factory=dict)  # of the model that was offered last
    otherwise: object = None  # the page for any other path

    def offer(self, name, page):
        self.pages[parse_repository(name).url("")] = page

    def offer_model(self, name, files, commit=COMMIT, revision="main"):
        listing = []
        for path, data in files.items():
            entry = {"type": "file", "path": path, "size": len(data)}
            etag = entry["oid"] = hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()
            if path.endswith((".safetensors", ".bin")):
                etag, entry["oid"] = hashlib.sha256(data).hexdigest(), "0" * 40
                entry["lfs"] = {"oid": etag, "size": len(data), "pointerSize": 130}
            listing.append(entry)
            self.etags[path] = etag
            self.pages[f"/{name}/resolve/{commit}/{path}"] = model_file(data, commit, etag)
        about = json.dumps({"id": name, "sha": commit}).encode()
        for alias in (revision, commit):
            self.pages[f"/api/models/{name}/revision/{alias}"] = about
        self.pages[f"/api/models/{name}/tree/{commit}"] = json.dumps(listing).encode()

    def model_files_sent(self):
        gets = [path for method, path in self.requests if method == "GET" and "/resolve/" in path]
        return [path.split("/", 5)[-1] for path in gets]


def answer(request, body, status=200, headers=None):
    request.send_response(status)
    for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
        if value is not None:
            request.send_header(name, str(value))
    request.end_headers()
    if request.command != "HEAD":
        request.wfile.write(body)


def model_file(data, commit=COMMIT, etag="e" * 40):
    headers = {"X-Repo-Commit": commit, "ETag": f'"{etag}"'}
    return lambda request: answer(request, data, headers=headers)


@contextmanager
def serving():
    server = Server()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = unquote(urlsplit(self.path).path)
            server.requests.append((self.command, path))
            page = server.pages.get(path, server.otherwise)
            with suppress(ConnectionError):
                if callable(page):
                    page(self)
                else:
                    answer(self, page or b"", 404 if page is None else 200)

        def do_HEAD(self):
            self.do_GET()

        def do_PUT(self):
            if self.headers["Expect"]:
                self.handle_expect_100()
            self.body = self.rfile.read(int(self.headers["Content-Length"]))
            self.do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        server.url = f"http://127.0.0.1:{listener.server_port}"
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            listener.shutdown()


def entry(name, kind=tarfile.REGTYPE, **attributes):
    member = tarfile.TarInfo(name)
    member.type = kind
    for key, value in attributes.items():
        setattr(member, key, value)
    return member


def archive(files, commit=COMMIT):
    """As `git archive` writes one. A key is a path within its folder, or an `entry`."""
    buffer = io.BytesIO()
    headers = {"comment": commit} if commit else {}
    with tarfile.open(fileobj=buffer, mode="w", pax_headers=headers) as tar:
        tar.addfile(entry("top", tarfile.DIRTYPE))
        for name, data in files.items():
            member = entry(f"top/{name}") if isinstance(name, str) else name
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return gzip.compress(buffer.getvalue(), mtime=0)


def contents(folder):
    """Every file below a folder, hidden ones included."""
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
