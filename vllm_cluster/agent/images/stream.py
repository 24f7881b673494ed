"""Pipes `docker save` on one host into `docker load` on another. Docker checks each layer's digest."""

from __future__ import annotations

import contextlib
import functools
import socket
import subprocess
import tempfile
from typing import IO

from ...contract.images import ENGINE_KEY
from ...contract.transfer import Peer, Secret
from ..host.hangup import on_hangup
from ..host.shell import which
from ..report import Refusal
from ..transfer import channel
from ..transfer.meter import Meter
from ..transfer.pieces import BUFFER
from .identity import inspected
from .room import require_room, unpacked_size

# Before the archive, a sender says how large the image is when unpacked.
_SIZE_BYTES = 8
# With containerd's image store, `docker load` prints this and still exits with 0.
UNPACK_FAILED = "Error unpacking image"

_save_errors: list[str] = []


def offer(image: str, address: str, secret: Secret) -> int:
    return channel.listen(address, secret, functools.partial(_save, image))


def check_saves(image: str) -> None:
    """A receiver sees only that the stream ended early. The cause may be here."""
    if _save_errors:
        raise Refusal(
            f"`docker save {image}` failed: {_save_errors[0]}. Mend that, then run `pulumi up` again."
        )


def receive(image: str, size: int, peer: Peer, secret: Secret, key: str = ENGINE_KEY) -> None:
    meter = Meter(f"received the image from {peer.name}:", size)
    with channel.dial(peer, secret) as connection, tempfile.TemporaryFile() as log:
        # A broken link shows in the load.
        with contextlib.suppress(OSError), on_hangup(lambda: connection.shutdown(socket.SHUT_RDWR)):
            require_room(size, int.from_bytes(connection.recv(_SIZE_BYTES), "big"))
        load = subprocess.Popen([_docker(), "load"], stdin=subprocess.PIPE, stdout=log, stderr=log)
        assert load.stdin

        def give_up() -> None:
            load.kill()
            connection.shutdown(socket.SHUT_RDWR)

        with on_hangup(give_up):
            # Whichever end breaks, Docker's own verdict on what it got says more.
            with contextlib.suppress(OSError), load.stdin, connection.makefile("rb") as reader:
                for data in iter(lambda: reader.read(BUFFER), b""):
                    load.stdin.write(data)
                    meter.add(len(data))
            load.wait()
        if load.returncode or _last_line(log).startswith(UNPACK_FAILED):
            raise Refusal(
                f"Docker cannot load the image from {peer.name}: {_last_line(log)}. "
                "Check the link and the room on Docker's disk, then run `pulumi up` again."
            )
        if not inspected(image):
            raise Refusal(
                f"does not know the image from {peer.name} as {image} ({_last_line(log)}). "
                f"Give it a name there with `docker tag`, and put that in {key}."
            )
    meter.finish()


def _save(image: str, connection: socket.socket) -> None:
    connection.sendall(unpacked_size(image).to_bytes(_SIZE_BYTES, "big"))
    with tempfile.TemporaryFile() as log:
        argv = [_docker(), "save", _one_tag(image)]
        with subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log) as save:
            assert save.stdout
            for data in iter(functools.partial(save.stdout.read, BUFFER), b""):
                connection.sendall(data)
        if save.returncode:
            _save_errors.append(_last_line(log))


def _one_tag(image: str) -> str:
    """Given a name without a tag, `docker save` would send every tag of it."""
    found = inspected(image)
    is_id = found and found.id.partition(":")[2].startswith(image)
    return image if is_id or ":" in image.rpartition("/")[2] else f"{image}:latest"


def _docker() -> str:
    return which("docker") or "docker"


def _last_line(log: IO[bytes]) -> str:
    log.seek(0)
    return log.read().decode(errors="replace").strip().rpartition("\n")[2].rstrip(".")
