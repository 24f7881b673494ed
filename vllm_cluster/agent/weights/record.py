"""What the agent's folder remembers of a model: each file's checksums, and the state that was verified."""

from __future__ import annotations

import hashlib
import os
from typing import Any, Dict

from ...contract.codec import dumps
from ...contract.files import File
from ...contract.transfer import Stamp
from ...contract.weights import Checksums, Stamps
from ..host.folder import Folder


def root_of(path: str) -> str:
    """The folder that names are relative to. A GGUF model may be a single file."""
    return os.path.dirname(path) if path.endswith(".gguf") and not os.path.isdir(path) else path


def stamp(file: str) -> Stamp:
    status = os.stat(file)
    return [status.st_size, status.st_mtime_ns]


class Record:
    """One for each path, so that going back to an earlier model reads nothing."""

    def __init__(self, folder: Folder, path: str) -> None:
        stem = f"weights/{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}"
        self._verified = File(f"{stem}.verified.json", Stamps)
        self._sums = File(f"{stem}.sums.json", Dict[str, Checksums])
        self._folder, self._root = folder, root_of(path)

    def verified(self) -> Stamps | None:
        return self._folder.load(self._verified)

    def mark_verified(self, stamps: Stamps) -> None:
        if stamps != self.verified():
            self._save(self._verified, stamps)

    def sums(self) -> dict[str, str]:
        """Of the files that have not changed since they were read."""
        return {name: known.sums for name, known in self._current().items()}

    def remember(self, stamps: Stamps, sums: dict[str, str]) -> None:
        if sums:
            learnt = {name: Checksums(stamps[name], text) for name, text in sums.items()}
            self._save(self._sums, {**self._current(), **learnt})

    def _save(self, file: File[Any], value: object) -> None:
        """Without indents, which take several times as long to write."""
        self._folder.write_bytes(file.name, dumps(value).encode())

    def _current(self) -> dict[str, Checksums]:
        known = self._folder.load(self._sums) or {}
        return {name: one for name, one in known.items() if self._is_unchanged(name, one.stamp)}

    def _is_unchanged(self, name: str, was: Stamp) -> bool:
        try:
            return stamp(f"{self._root}/{name}") == was
        except OSError:
            return False
