"""Gives every host the same image: from a peer, else from the archive, else from the registry."""

import os
import re

from ..agent.images import identity, obtain, stream
from ..contract.images import ENGINE_KEY, Image, Request, archive_key
from ..contract.transfer import Peer, PeerHost, Secret
from ..remote import Fleet, HostError, Session, connect
from . import proxy
from .output import progress
from .peers import lock_all, one_time_secret

TOKEN = "VLLM_CLUSTER_REGISTRY_TOKEN"
_ID = re.compile(r"(sha256:)?[0-9a-f]{12,64}")


def run(request: Request, *, key: str = ENGINE_KEY) -> None:
    """`key` is the stack's, which names the image."""
    with connect(request.hosts, progress) as fleet:
        lock_all(fleet, "images")
        holders = _holders(fleet, request.image)
        if len(holders) < len(fleet.sessions) and "@" in request.image:
            _pull_by_digest(Fleet(host for host in fleet if host.name not in holders), request, key)
            holders = _holders(fleet, request.image)
        if not holders:
            _obtain_once(fleet, request, key)
            holders = _holders(fleet, request.image)
        if len(holders) < len(fleet.sessions):
            _spread(fleet, request, holders, key)


def bring_each(by_key: dict[str, Request]) -> None:
    """Images that other keys than `container.image` name."""
    token = os.environ.get(TOKEN, "")
    for key, wanted in by_key.items():
        os.environ[TOKEN] = token if wanted.registry_user else ""
        run(wanted, key=key)


def is_id(image: str) -> bool:
    return bool(_ID.fullmatch(image))


def _holders(fleet: Fleet[PeerHost], image: str) -> dict[str, Image]:
    """The hosts that have the image. Refuses if they differ in it."""
    found = fleet.each(lambda host: host.call(identity.inspected, image))
    holders = {name: held for name, held in found.items() if held}
    if len({held.identity for held in holders.values()}) > 1:
        ids = ", ".join(f"{name} has {held.id.rpartition(':')[2][:12]}" for name, held in holders.items())
        raise HostError(
            f"{image} is not the same image on all hosts: {ids}. Run `docker rmi --force {image}` on the "
            "hosts where it is wrong, then `pulumi up` again: they get it from the others."
        )
    return holders


def _pull_by_digest(lacking: Fleet[PeerHost], request: Request, key: str) -> None:
    """Docker knows an image by its digest only when it has pulled it under that very name."""
    if request.mirror:
        raise HostError(
            "container.mirror: Docker cannot rename an image that is named by digest. "
            f"Remove the key, and set {key} to {request.mirror}/{request.image}."
        )
    if failures := lacking.attempt(lambda host: _pull(host, request, key))[1]:
        raise _not_pulled(request, list(map(str, failures.values())))


def _obtain_once(fleet: Fleet[PeerHost], request: Request, key: str) -> None:
    if archive := request.archive:
        keeper = next((host for host in fleet if host.call(obtain.has_archive, archive)), None)
        if keeper is None:
            raise HostError(f"{archive_key(key)}: no host has {archive}. Copy it to one, or remove the key.")
        keeper.call(obtain.load, request.image, archive, key)
    elif is_id(request.image):
        raise HostError(
            f"{key}: no host has the image {request.image}, and an id cannot be pulled. "
            f"Load it on one host, or set {archive_key(key)}."
        )
    else:
        _pull_on_any(fleet, request, key)


def _pull_on_any(fleet: Fleet[PeerHost], request: Request, key: str) -> None:
    """The head may not be the host with a route to the registry."""
    failures = []
    for host in fleet:
        try:
            return _pull(host, request, key)
        except HostError as failure:
            failures.append(str(failure))
    raise _not_pulled(request, failures)


def _not_pulled(request: Request, failures: list[str]) -> HostError:
    if request.proxy and all(obtain.UNREACHED in failure for failure in failures):
        failures = [*failures, proxy.advice_for_docker(request.proxy)]
    return HostError("\n".join(failures))


def _pull(host: Session[PeerHost], request: Request, key: str) -> None:
    user, token = request.registry_user, os.environ.get(TOKEN)
    if bool(user) != bool(token):
        raise HostError(
            "container.registryUser and the secret registryToken go together. Set both, or neither."
        )
    host.call(obtain.pull, request.image, request.mirror, user, token, key)


def _spread(fleet: Fleet[PeerHost], request: Request, holders: dict[str, Image], key: str) -> None:
    """In each round every holder serves one more host, so the holders double."""
    size, secret = next(iter(holders.values())).size, one_time_secret(request.encrypt)
    having, lacking = [fleet[name] for name in holders], [host for host in fleet if host.name not in holders]
    while lacking:
        senders = dict(zip(lacking, having, strict=False))
        _stream(senders, request.image, size, secret, key)
        having, lacking = [*having, *senders], lacking[len(senders) :]
    _holders(fleet, request.image)


def _stream(
    senders: dict[Session[PeerHost], Session[PeerHost]], image: str, size: int, secret: Secret, key: str
) -> None:
    def copy_to(receiver: Session[PeerHost]) -> None:
        sender = senders[receiver]
        address = sender.target.cluster_address
        peer = Peer(sender.name, address, sender.call(stream.offer, image, address, secret))
        try:
            receiver.call(stream.receive, image, size, peer, secret, key)
        finally:
            sender.call(stream.check_saves, image)

    Fleet(senders).each(copy_to)
