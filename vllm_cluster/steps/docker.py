"""Installs or starts Docker where none runs."""

from collections.abc import Sequence
from dataclasses import replace

from ..agent.checks import daemon
from ..agent.host import docker_setup
from ..contract.docker import Request
from ..contract.target import Target
from ..remote import HostError, Session, connect, sharing
from .output import progress


def run(request: Request) -> None:
    with connect(request.hosts, progress) as fleet:
        fleet.each(lambda host: provide(host, host.target.folders))


def provide(host: Session[Target], folders: Sequence[str] = ()) -> None:
    """`folders` are those for which the program shares its connections to this host."""
    done = host.call(docker_setup.provide)
    if not done:
        return
    progress(f"{host.name}: {done}")
    # A connection keeps the groups that its user had at the login.
    for folder in folders:
        sharing.withdraw(replace(host.target, folder=folder))
    if problem := host.open().call(daemon.unusable):
        raise HostError(f"{host.name}: {problem}")
