"""The parts of Hugging Face's and ModelScope's HTTP interfaces that a download uses."""

import contextlib
import functools
import hashlib
import json
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

REPO = r"(?P<repo>[^/]+/[^/]+)"
ROUTES = {
    rf"/api/models/{REPO}(?:/revision/(?P<Revision>[^/]+))?": "huggingface_info",
    rf"/api/models/{REPO}/tree/(?P<Revision>[^/]+)": "huggingface_tree",
    rf"/api/v1/models/{REPO}": "modelscope_info",
    rf"/api/v1/models/{REPO}/revisions": "modelscope_revisions",
    rf"/api/v1/models/{REPO}/repo/files": "modelscope_files",
    rf"/api/v1/models/{REPO}/repo": "content",
    rf"/{REPO}/resolve/(?P<Revision>[^/]+)/(?P<FilePath>.+)": "content",
}


@functools.cache
def sha256(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def commit_of(folder: str) -> str:
    return hashlib.sha1(folder.encode()).hexdigest()


class Hub(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        self.settings = json.loads(Path(sys.argv[2], "settings.json").read_text())
        url, token = urlsplit(self.path), self.settings["token"]
        offered = re.split(r"[ =;]", f"{self.headers['Authorization']} {self.headers['Cookie']}")
        if token and token not in offered:
            return self.refuse(401, "Unauthorized")
        if url.path == "/openapi/v1/users/me":
            return self.reply(200, {"success": True, "data": {"username": "lab"}})
        for pattern, answer in ROUTES.items():
            if match := re.fullmatch(pattern, url.path):
                parts = {key: unquote(value) for key, value in match.groupdict().items() if value}
                self.asked = dict(parse_qsl(url.query)) | parts
                if not self.find_files():
                    return self.refuse(404, "RepoNotFound")
                getattr(self, answer)()
                return None
        return self.refuse(404, "NotFound")

    do_HEAD = do_GET

    def do_POST(self) -> None:
        """ModelScope's login."""
        token = json.loads(Path(sys.argv[2], "settings.json").read_text())["token"]
        if json.loads(self.rfile.read(int(self.headers["Content-Length"]))).get("AccessToken") != token:
            return self.refuse(401, "Unauthorized")
        user = {"AccessToken": token, "Username": "lab", "Email": ""}
        return self.modelscope(user, {"Set-Cookie": f"m_session_id={token}; Path=/"})

    def find_files(self) -> bool:
        revision = self.asked.get("Revision", "main")
        for name, folder in self.settings["repos"].items():
            repo, _, branch = name.partition("@")
            names = [commit_of(folder), *([branch] if branch else ["main", "master"])]
            if repo == self.asked["repo"] and revision in names:
                self.commit = commit_of(folder)
                paths = {str(path.relative_to(folder)): path for path in sorted(Path(folder).rglob("*"))}
                self.paths = {name: path for name, path in paths.items() if not name.startswith(".cache")}
                self.files = {name: path for name, path in self.paths.items() if path.is_file()}
                return True
        return False

    def huggingface_info(self) -> None:
        siblings = [{"rfilename": name, **self.described(name, "sha256")} for name in self.files]
        self.reply(200, {"id": self.asked["repo"], "sha": self.commit, "siblings": siblings})

    def huggingface_tree(self) -> None:
        self.reply(
            200, [{"type": "file", "path": name, **self.described(name, "oid")} for name in self.files]
        )

    def described(self, name: str, hash_key: str) -> dict[str, Any]:
        size, digest = self.files[name].stat().st_size, sha256(self.files[name])
        lfs = {"lfs": {"size": size, hash_key: digest, "pointerSize": 134}}
        return {"size": size, "oid": digest[:40], **(lfs if name.endswith(".safetensors") else {})}

    def modelscope_info(self) -> None:
        self.modelscope({"Name": self.asked["repo"].partition("/")[2]})

    def modelscope_revisions(self) -> None:
        names = [name.partition("@") for name in self.settings["repos"]]
        branches = [
            {"Revision": branch or "master"} for repo, _, branch in names if repo == self.asked["repo"]
        ]
        self.modelscope({"RevisionMap": {"Branches": branches, "Tags": []}})

    def modelscope_files(self) -> None:
        entries = [
            {"Name": path.name, "Path": name, "Revision": self.commit, "Type": "tree", "Size": 0}
            | (
                {"Type": "blob", "Size": path.stat().st_size, "Sha256": sha256(path)}
                if path.is_file()
                else {}
            )
            for name, path in self.paths.items()
        ]
        self.modelscope({"Files": entries})

    def content(self) -> None:
        name = self.asked.get("FilePath", "")
        if name not in self.files:
            return self.refuse(404, "EntryNotFound")
        size = self.files[name].stat().st_size
        headers = {
            "X-Repo-Commit": self.commit,
            "ETag": f'"{sha256(self.files[name])}"',
            "Accept-Ranges": "bytes",
        }
        span = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "")
        start, end = (int(span[1]), min(int(span[2] or size) + 1, size)) if span else (0, size)
        headers |= {"Content-Range": f"bytes {start}-{end - 1}/{size}"} if span else {}
        self.begin(206 if span else 200, end - start, headers)
        if self.command == "GET" and end > start:
            with contextlib.suppress(ConnectionError):
                self.send_content(name, start, end)
        return None

    def send_content(self, name: str, start: int, end: int) -> None:
        print(f"sending {self.client_address[0]} {name}\n", end="", flush=True)
        with self.files[name].open("rb") as file:
            if name == self.settings["stall"]:
                self.connection.sendfile(file, start, (end - start) // 2)
                self.rfile.read()
            elif name == self.settings["corrupt"]:
                data = file.read(end)[start:]
                self.wfile.write(data[:-1] + bytes([data[-1] ^ 1]))
            else:
                self.connection.sendfile(file, start, end - start)

    def modelscope(self, data: object, headers: dict[str, str] | None = None) -> None:
        self.reply(200, {"Code": 200, "Success": True, "Message": "success", "Data": data}, headers)

    def refuse(self, status: int, code: str) -> None:
        self.reply(
            status, {"error": code, "Code": status, "Success": False, "Message": code}, {"X-Error-Code": code}
        )

    def reply(self, status: int, document: object, headers: dict[str, str] | None = None) -> None:
        body = json.dumps(document).encode()
        self.begin(status, len(body), {"Content-Type": "application/json", **(headers or {})})
        if self.command != "HEAD":
            self.wfile.write(body)

    def begin(self, status: int, length: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(length)}).items():
            self.send_header(name, value)
        self.end_headers()


if __name__ == "__main__":
    host, _, port = sys.argv[1].partition(":")
    ThreadingHTTPServer((host, int(port)), Hub).serve_forever()
