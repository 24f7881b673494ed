"""Works through a manifest's pieces in parallel."""

from __future__ import annotations

import contextlib
import os
import threading
from typing import Callable, Iterator

from ...contract.transfer import Manifest
from .meter import Meter
from .pieces import BUFFER, Piece, Sums, data_bytes, read_sum, shares


def in_parallel(
    manifest: Manifest, work: Callable[[Iterator[Piece]], None], on_failure: Callable[[], None] | None = None
) -> None:
    """The first failure ends every stream, and is the one that is raised."""
    failures: list[Exception] = []
    failed = threading.Event()

    def until_failure(share: Iterator[Piece]) -> Iterator[Piece]:
        for piece in share:
            if failed.is_set():
                return
            yield piece

    def stream(share: Iterator[Piece]) -> None:
        try:
            work(until_failure(share))
        except Exception as error:
            failures.append(error)
            failed.set()
            if on_failure:
                on_failure()

    threads = [threading.Thread(target=stream, args=(share,)) for share in shares(manifest)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if failures:
        raise failures[0]


class OpenFile(contextlib.AbstractContextManager):  # type: ignore[type-arg]
    """Keeps a stream's latest file open, since its pieces come in a row."""

    def __init__(self, opener: Callable[[str], int]) -> None:
        self._opener = opener
        self._name: str | None = None
        self._descriptor = -1

    def descriptor(self, name: str) -> int:
        if name != self._name:
            self.__exit__()
            self._descriptor, self._name = self._opener(name), name
        return self._descriptor

    def __exit__(self, *_: object) -> None:
        if self._name is not None:
            self._name = None
            os.close(self._descriptor)


def read_sums(root: str, manifest: Manifest) -> dict[str, str]:
    sums = {name: Sums(entry.size) for name, entry in manifest.items()}
    meter = Meter("checked", data_bytes(manifest))

    def work(share: Iterator[Piece]) -> None:
        buffer = memoryview(bytearray(BUFFER))
        with OpenFile(lambda name: os.open(os.path.join(root, name), os.O_RDONLY)) as file:
            for piece in share:
                sums[piece.name][piece.number] = read_sum(file.descriptor(piece.name), piece, buffer)
                meter.add(piece.length)

    in_parallel(manifest, work)
    return {name: str(found) for name, found in sums.items()}
