"""Files as pieces of 4 MiB: the unit of checking, sending, relaying and resuming."""

from __future__ import annotations

import errno
import os
from typing import Iterator, NamedTuple

from ...contract.transfer import Entry, Extents, Manifest
from .crc import crc32

PIECE = 4 << 20
# Small enough to stay in a core's cache between the copy and the checksum.
BUFFER = 512 << 10
STREAMS = 4
# Up to this, a file costs more in Python than in the kernel.
SMALL = 32 << 10
# Starting from this value, zeros sum to 0, so a hole need not be read to be compared with written zeros.
SEED = 0xFFFFFFFF
_ZEROS = memoryview(bytearray(BUFFER))
# Some builds of Python lack these names.
_SEEK_DATA, _SEEK_HOLE = 3, 4


class Piece(NamedTuple):
    name: str
    start: int
    length: int
    """Up to the end of its last data."""
    hole: int
    """The zeros that follow, which are neither read nor sent."""

    @property
    def number(self) -> int:
        return self.start // PIECE


def entry_of(file: str, status: os.stat_result) -> Entry:
    stamp, inode = [status.st_size, status.st_mtime_ns], [status.st_ino, status.st_ctime_ns]
    return Entry(status.st_size, status.st_mode & 0o777, extents_of(file, status), stamp, inode)


def extents_of(file: str, status: os.stat_result) -> Extents:
    size = status.st_size
    if status.st_blocks * 512 >= size:
        return [[0, size]]
    extents, position = [], 0
    with open(file, "rb", buffering=0) as opened:
        try:
            while position < size:
                start = os.lseek(opened.fileno(), position, _SEEK_DATA)
                position = os.lseek(opened.fileno(), start, _SEEK_HOLE)
                extents.append([start, min(position, size)])
        except OSError as error:
            if error.errno != errno.ENXIO:
                return [[0, size]]
    return extents


def is_dense(entry: Entry) -> bool:
    return entry.extents == [[0, entry.size]]


def pieces_of(name: str, entry: Entry) -> Iterator[Piece]:
    """Those that hold data, and always the first, so that an empty file is made too."""
    ends = {0: 0}
    for start, end in entry.extents:
        for first in range(start - start % PIECE, end, PIECE):
            ends[first] = min(end, first + PIECE)
    for first, end in ends.items():
        yield Piece(name, first, end - first, min(entry.size, first + PIECE) - end)


def data_bytes(manifest: Manifest) -> int:
    return sum(
        entry.size if is_dense(entry) else sum(piece.length for piece in pieces_of(name, entry))
        for name, entry in manifest.items()
    )


def shares(manifest: Manifest) -> list[Iterator[Piece]]:
    """An equal run of pieces for each stream. Runs keep reads sequential, and streams in separate files.

    The first stream also takes all small files: threads would only wait for each other's turn in Python.
    """
    small = {name: entry.size for name, entry in manifest.items() if entry.size <= SMALL and is_dense(entry)}
    large = {name: entry for name, entry in manifest.items() if name not in small}
    total = data_bytes(large) + 1

    def share(stream: int) -> Iterator[Piece]:
        if not stream:
            yield from (Piece(name, 0, size, 0) for name, size in small.items())
        before = 0
        for name, entry in large.items():
            for piece in pieces_of(name, entry):
                owner = (before + piece.length // 2) * STREAMS // total
                if owner > stream:
                    return
                if owner == stream:
                    yield piece
                before += piece.length

    return [share(stream) for stream in range(STREAMS)]


def read_sum(descriptor: int, piece: Piece, buffer: memoryview) -> int:
    os.lseek(descriptor, piece.start, os.SEEK_SET)
    running, done = SEED, 0
    while done < piece.length:
        count = os.readv(descriptor, [buffer[: piece.length - done]])
        if not count:
            raise OSError(f"{piece.name} became shorter while it was read")
        running = crc32(buffer[:count], running)
        done += count
    return finish_sum(running, piece)


def finish_sum(running: int, piece: Piece) -> int:
    for done in range(0, piece.hole, BUFFER):
        running = crc32(_ZEROS[: piece.hole - done], running)
    return running ^ SEED


class Sums:
    """One file's CRC-32 for each piece."""

    def __init__(self, size: int, text: str = "") -> None:
        self._bytes = bytearray.fromhex(text).ljust(4 * (size // PIECE + 1), b"\0")

    def __getitem__(self, number: int) -> int:
        return int.from_bytes(self._bytes[4 * number : 4 * number + 4], "big")

    def __setitem__(self, number: int, value: int) -> None:
        self._bytes[4 * number : 4 * number + 4] = value.to_bytes(4, "big")

    def __str__(self) -> str:
        return self._bytes.rstrip(b"\0").hex()
