"""Answers one stream's requests for pieces of the manifest's files."""

from __future__ import annotations

import io
import json
import os
import socket
import zlib

from ..report import Refusal
from . import wire
from .pieces import BUFFER, PIECE, SEED, SMALL, Piece, finish_sum, read_sum
from .store import Store
from .streams import OpenFile

_LONGEST_REQUEST = 1 << 20


def serve(store: Store, connection: socket.socket) -> None:
    with connection.makefile("rb") as reader, connection.makefile("wb", 0) as raw:
        writer = io.BufferedWriter(raw, 4 * SMALL)
        sender = _Sender(store, connection, writer)
        with writer, sender.file:
            try:
                for line in iter(lambda: reader.readline(_LONGEST_REQUEST), b""):
                    for piece, theirs in _requests(store, line):
                        sender.answer(piece, theirs)
                    writer.flush()
            except Refusal as refusal:
                reason = str(refusal).encode(errors="replace")
                writer.write(wire.HEADER.pack(wire.REFUSED, len(reason)) + reason)
                writer.flush()
                # Closing with requests unread would reset the connection, and lose the reason.
                while reader.read(BUFFER):
                    pass


def _requests(store: Store, line: bytes) -> list[tuple[Piece, int | None]]:
    try:
        requests = []
        for name, *place, theirs in json.loads(line):
            start, length, hole = map(int, place)
            if name not in store.manifest:
                raise Refusal(f"{name} is not in the manifest")
            end = min(store.manifest[name].size, start + PIECE)
            if start < 0 or length < 0 or hole < 0 or start % PIECE or start + length + hole != end:
                raise Refusal(f"{name} has no such piece")
            requests.append((Piece(name, start, length, hole), theirs))
    except (ValueError, TypeError):
        raise Refusal("the request is malformed") from None
    return requests


class _Sender:
    def __init__(self, store: Store, connection: socket.socket, writer: io.BufferedIOBase) -> None:
        self._store = store
        self._connection = connection
        self._writer = writer
        self._buffer = memoryview(bytearray(BUFFER))
        self.file = OpenFile(lambda name: os.open(store.path(name), os.O_RDONLY))

    def answer(self, piece: Piece, theirs: int | None) -> None:
        if not self._store.has(piece):
            self._writer.flush()
            self._store.wait_for(piece)
        known = self._store.sums.get(piece.name)
        try:
            descriptor = self.file.descriptor(piece.name)
            # Small pieces are read once, and share a packet.
            data = os.pread(descriptor, piece.length, piece.start) if piece.length <= SMALL else b""
            at_hand = len(data) == piece.length
            if known:
                checksum = known[piece.number]
            elif at_hand:
                checksum = finish_sum(zlib.crc32(data, SEED), piece)
            else:
                checksum = read_sum(descriptor, piece, self._buffer)
        except OSError as error:
            raise Refusal(f"it cannot read {piece.name} ({error.strerror or error})") from None
        if checksum == theirs:
            self._writer.write(wire.HEADER.pack(wire.SAME, checksum))
        elif at_hand:
            self._writer.write(wire.HEADER.pack(wire.DATA, checksum) + data)
        else:
            self._writer.write(wire.HEADER.pack(wire.DATA, checksum))
            self._send_data(descriptor, piece.start, piece.start + piece.length)

    def _send_data(self, descriptor: int, position: int, end: int) -> None:
        direct = type(self._connection) is socket.socket  # not under TLS
        if direct:
            self._writer.flush()
        while position < end:
            if direct:
                count = os.sendfile(self._connection.fileno(), descriptor, position, end - position)
            else:
                count = self._writer.write(os.pread(descriptor, min(BUFFER, end - position), position))
            if not count:
                raise OSError("the file became shorter while it was sent")
            position += count
