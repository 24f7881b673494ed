"""A server on the lab's controller, which every host can reach."""

import subprocess
import time
from pathlib import Path
from typing import TypeVar

from lab import Lab, LabError

_START_SECONDS = 60
S = TypeVar("S", bound="Service")


class Service:
    def __init__(self, lab: Lab, port: int) -> None:
        self.lab = lab
        self.address = f"{lab.controller.addresses()[0]}:{port}"
        self.folder = lab.controller.folder / f"service-{port}"
        self.folder.mkdir(exist_ok=True)
        self.log = self.folder / "log"

    def _start(self, *argv: str | Path) -> None:
        with self.log.open("w") as log:
            self._process = self.lab.popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        deadline = time.monotonic() + _START_SECONDS
        while not self.lab.controller.run(["ss", "-Hltn", "src", self.address]).stdout:
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise LabError(f"The server at {self.address} did not start: {self.log.read_text()}")
            time.sleep(0.05)

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()

    def __enter__(self: S) -> S:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
