"""Starts and steers the lab's model hub."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path

from lab import Lab

from .service import Service


class ModelHub(Service):
    """Answers as both Hugging Face and ModelScope. Give `url` to model.source.endpoint."""

    def __init__(
        self, lab: Lab, repos: Mapping[str, Path], token: str | None = None, port: int = 8100
    ) -> None:
        """`repos` maps `owner/name`, or `owner/name@revision`, to a folder."""
        super().__init__(lab, port)
        self.url = f"http://{self.address}"
        self._settings = {"repos": {name: str(path) for name, path in repos.items()}, "token": token}
        self.misbehave()
        self._start(sys.executable, "-I", Path(__file__).with_name("server.py"), self.address, self.folder)

    def misbehave(self, stall: str | None = None, corrupt: str | None = None) -> None:
        """Hang halfway through one file, or change a byte of one. With no arguments, behave again."""
        written = self.folder / "settings.new"
        written.write_text(json.dumps(self._settings | {"stall": stall, "corrupt": corrupt}))
        written.replace(self.folder / "settings.json")

    def downloads(self) -> list[tuple[str, str]]:
        """The client's address and the file, for each request for a file's content."""
        lines = [
            line.split(" ", 2) for line in self.log.read_text().splitlines() if line.startswith("sending ")
        ]
        return [(client, name) for _, client, name in lines]
