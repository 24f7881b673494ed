"""Fetches a store's wanted files from one peer, and checks every piece."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import socket
from typing import Iterator

from ...contract.transfer import Peer, Secret
from ..report import Refusal
from . import channel, wire
from .crc import crc32
from .meter import Meter
from .pieces import BUFFER, SEED, SMALL, Piece, data_bytes, finish_sum, is_dense, read_sum
from .store import Store
from .streams import OpenFile, in_parallel

_BATCH = 64
# Some builds of Python lack this name.
_TCP_USER_TIMEOUT = 18
_DEAD_PEER_MILLISECONDS = 60_000
RESUME = "run `pulumi up` again. What has arrived is kept."


def receive(store: Store, peer: Peer, secret: Secret) -> None:
    meter = Meter("received", data_bytes(store.wanted))
    connections: list[socket.socket] = []

    def work(share: Iterator[Piece]) -> None:
        with channel.dial(peer, secret) as connection:
            connections.append(connection)
            # Keepalives pause while a request is unacknowledged.
            connection.setsockopt(socket.IPPROTO_TCP, _TCP_USER_TIMEOUT, _DEAD_PEER_MILLISECONDS)
            _Stream(store, meter, connection, peer.name).fetch(share)

    def stop() -> None:
        store.abandon()
        for connection in connections:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    in_parallel(store.wanted, work, stop)
    meter.finish()


class _Stream:
    def __init__(self, store: Store, meter: Meter, connection: socket.socket, peer: str) -> None:
        self._store = store
        self._meter = meter
        self._connection = connection
        self._peer = peer
        self._buffer = memoryview(bytearray(BUFFER))
        self._reader = connection.makefile("rb", 64 << 10)
        self._file = OpenFile(self._create)

    def fetch(self, share: Iterator[Piece]) -> None:
        with self._reader, self._file:
            batch = self._ask(share)
            while batch:
                # The sender always has a batch in hand, so it never waits for a round trip.
                following = self._ask(share)
                self._take_all(batch)
                batch = following

    def _take_all(self, batch: list[Piece]) -> None:
        """A relay hears at once of a large piece, and of small ones together."""
        checked, moved = [], 0
        for piece in batch:
            checksum, count = self._take(piece)
            checked.append((piece, checksum))
            moved += count
            if piece.length > SMALL or piece is batch[-1]:
                self._store.add(checked)
                self._meter.add(moved)
                checked, moved = [], 0

    def _ask(self, share: Iterator[Piece]) -> list[Piece]:
        batch = list(itertools.islice(share, _BATCH))
        if batch:
            request = json.dumps([[*piece, self._sum_of_leftover(piece)] for piece in batch])
            try:
                self._connection.sendall(request.encode() + b"\n")
            except OSError:
                raise self._cut() from None
        return batch

    def _sum_of_leftover(self, piece: Piece) -> int | None:
        extents = self._store.leftovers.get(piece.name)
        if extents and any(
            start <= piece.start and piece.start + piece.length <= end for start, end in extents
        ):
            return read_sum(self._file.descriptor(piece.name), piece, self._buffer)
        return None

    def _take(self, piece: Piece) -> tuple[int, int]:
        """Returns its checksum, and the bytes that were moved."""
        kind, number = wire.HEADER.unpack(self._read(wire.HEADER.size))
        if kind == wire.REFUSED:
            reason = bytes(self._read(number)).decode(errors="replace")
            raise Refusal(f"{self._peer} stopped sending: {reason}. Mend that, then {RESUME}")
        if kind == wire.SAME:
            self._meter.keep(piece.length)
            return number, 0
        if kind != wire.DATA or self._write(piece) != number:
            raise Refusal(
                f"{piece.name} arrived damaged from {self._peer}: wrong checksum from byte {piece.start}. "
                f"If that repeats, check the link, and that file on {self._peer}. To retry, {RESUME}"
            )
        return number, piece.length

    def _write(self, piece: Piece) -> int:
        running, position, end = SEED, piece.start, piece.start + piece.length
        try:
            descriptor = self._file.descriptor(piece.name)
            while position < end:
                data = self._read(end - position)
                running = crc32(data, running)
                while data:
                    count = os.pwrite(descriptor, data, position)
                    data, position = data[count:], position + count
        except OSError as error:
            raise Refusal(
                f"cannot write {self._store.path(piece.name)} ({error.strerror}). Mend that, then {RESUME}"
            ) from None
        return finish_sum(running, piece)

    def _create(self, name: str) -> int:
        entry = self._store.wanted[name]
        descriptor = os.open(self._store.path(name), os.O_RDWR | os.O_CREAT, entry.mode | 0o600)
        if entry.size > BUFFER or not is_dense(entry):
            os.ftruncate(descriptor, entry.size)
        return descriptor

    def _read(self, most: int) -> memoryview:
        data = self._buffer[:most]
        try:
            count = self._reader.readinto(data)
        except OSError:
            raise self._cut() from None
        if count != len(data):
            raise self._cut()
        return data

    def _cut(self) -> Refusal:
        return Refusal(f"the connection to {self._peer} was cut. Check that host and its link, then {RESUME}")
