"""Docker's HTTP API over `ssh HOST docker system dial-stdio`, as pulumi-docker reaches it."""

import http.client
import json
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from .resource import Failure, Properties


class Daemon:
    def __init__(self, stream: socket.socket) -> None:
        self._http = http.client.HTTPConnection("docker")
        self._http.auto_open = 0  # the name is only for the Host header
        self._http.sock = stream

    def call(
        self, doing: str, method: str, route: str, body: Any = None, *, gone_ok: bool = False, **query: Any
    ) -> Any:
        """The JSON reply, if there is one. `doing` leads an error's message."""
        kind = "application/x-tar" if isinstance(body, bytes) else "application/json"
        payload = json.dumps(body) if isinstance(body, dict) else body
        self._http.request(method, f"{quote(route)}?{urlencode(query)}", payload, {"Content-Type": kind})
        response = self._http.getresponse()
        text = response.read().decode(errors="replace").strip()
        if response.status == 404 and gone_ok:
            return None
        # A pull replies with a stream of objects, and the real plugin drops the errors in it.
        reply = json.JSONDecoder().raw_decode(text)[0] if text.startswith("{") else {"message": text}
        if response.status >= 400:
            raise Failure(f"{doing}: Error response from daemon: {reply['message']}")
        return reply

    def inspect(self, kind: str, name: str) -> Properties | None:
        found: Properties | None = self.call(
            f"Unable to inspect {name}", "GET", f"/{kind}/{name}/json", gone_ok=True
        )
        return found

    def find_image(self, name: str) -> Properties:
        """Pull only what is missing."""
        if image := self.inspect("images", name):
            return image
        tagged = name if ":" in name.rpartition("/")[2] else f"{name}:latest"
        self.call(f"unable to pull image {name}", "POST", "/images/create", fromImage=tagged)
        if image := self.inspect("images", name):
            return image
        raise Failure(f"unable to find or pull image {name}")


@contextmanager
def connect(config: Properties) -> Iterator[Daemon]:
    argv = _ssh_argv(config)
    ours, theirs = socket.socketpair()
    with tempfile.TemporaryFile() as errors, closing(ours):
        with theirs:
            end = theirs.fileno()
            ssh = subprocess.Popen(argv, stdin=end, stdout=end, stderr=errors, start_new_session=True)
        try:
            yield Daemon(ours)
        except (OSError, http.client.HTTPException) as error:
            ours.close()
            status = ssh.wait()
            errors.seek(0)
            raise Failure(
                f"error during connect: command [{' '.join(argv)}] has exited with exit status {status}: "
                f"stderr={errors.read().decode(errors='replace')}"
            ) from error
        finally:
            ssh.terminate()
            ssh.wait()


def _ssh_argv(config: Properties) -> list[str]:
    url = urlsplit(config.get("host", ""))
    if url.scheme != "ssh" or not url.hostname or url.path or url.password:
        raise Failure("the stand-in plugin implements only hosts of the form ssh://[user@]host[:port]")
    options = config.get("sshOpts", [])
    return [
        "ssh",
        *(["-l", url.username] if url.username else []),
        *(["-p", str(url.port)] if url.port else []),
        *(json.loads(options) if isinstance(options, str) else options),
        *["-o", "ConnectTimeout=30", "-T", "--", url.hostname, "docker system dial-stdio"],
    ]
