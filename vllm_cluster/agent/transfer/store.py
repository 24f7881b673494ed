"""The files of one transfer on one host: those that it has, and those that are arriving."""

from __future__ import annotations

import os
import threading

from ...contract.transfer import Extents, Manifest
from ..report import Refusal
from .pieces import PIECE, Piece, Sums, extents_of

_NO_NAMES = frozenset({"", ".", ".."})


class Store:
    def __init__(
        self, root: str, staging: str, manifest: Manifest, wanted: list[str], known: dict[str, str]
    ) -> None:
        """The `wanted` files arrive in `staging`. The rest are in `root`, some with `known` checksums."""
        for name in manifest:
            if not _NO_NAMES.isdisjoint(name.split("/")):
                raise Refusal(f"{name!r} is not a path within the model's folder.")
        self.manifest = manifest
        self.wanted = {name: manifest[name] for name in wanted}
        self.staging = staging
        self.leftovers: dict[str, Extents] = {}
        self._root = root
        self.sums = {name: Sums(manifest[name].size, known[name]) for name in known if name in manifest}
        self.sums.update((name, Sums(entry.size)) for name, entry in self.wanted.items())
        self._arrived = {name: bytearray(entry.size // PIECE + 1) for name, entry in self.wanted.items()}
        self._change = threading.Condition()
        self._abandoned = False

    def path(self, name: str) -> str:
        return f"{self.staging if name in self.wanted else self._root}/{name}"

    def prepare(self) -> None:
        """Make the folders, and find what an earlier run left that is worth comparing."""
        for folder in {name.rpartition("/")[0] for name in self.wanted}:
            os.makedirs(f"{self.staging}/{folder}", exist_ok=True)
        for folder, _, names in os.walk(self.staging):
            for file in (os.path.join(folder, name) for name in names):
                name, status = file[len(self.staging) + 1 :], os.stat(file)
                entry = self.wanted.get(name)
                if entry is None:
                    continue
                # Old data could stay where the source has holes, so only dense files resume.
                if entry.extents == [[0, status.st_size]] == [[0, entry.size]]:
                    self.leftovers[name] = extents_of(file, status)
                else:
                    os.unlink(file)

    def add(self, checked: list[tuple[Piece, int]]) -> None:
        """Pieces that are in their files, each with its checksum."""
        with self._change:
            for piece, checksum in checked:
                name, number = piece.name, piece.number
                self.sums[name][number] = checksum
                self._arrived[name][number] = True
            self._change.notify_all()

    def abandon(self) -> None:
        with self._change:
            self._abandoned = True
            self._change.notify_all()

    def has(self, piece: Piece) -> bool:
        return piece.name not in self.wanted or bool(self._arrived[piece.name][piece.number])

    def wait_for(self, piece: Piece) -> None:
        with self._change:
            self._change.wait_for(lambda: self._abandoned or self.has(piece))
        if not self.has(piece):
            raise Refusal("its own copy failed")
