"""Installs or starts Docker where none runs."""

from dataclasses import replace

from ..agent.checks import daemon
from ..agent.host import docker_setup
from ..contract.docker import Host, Request
from ..remote import HostError, Session, connect, sharing
from .output import progress


def run(request: Request) -> None:
    with connect(request.hosts, progress) as fleet:
        fleet.each(_provide)


def _provide(host: Session[Host]) -> None:
    done = host.call(docker_setup.provide)
    if not done:
        return
    progress(f"{host.name}: {done}")
    # A connection keeps the groups that its user had at the login.
    for folder in host.target.folders:
        sharing.withdraw(replace(host.target, folder=folder))
    if problem := host.open().call(daemon.unusable):
        raise HostError(f"{host.name}: {problem}")
