"""Docker itself, on all hosts of a stack. Without consent to install it, the checks alone ask for it."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace

import pulumi

from vllm_cluster.agent.host import docker_setup
from vllm_cluster.contract.docker import INSTALL, START
from vllm_cluster.contract.service import Part
from vllm_cluster.plan import StackPlan
from vllm_cluster.plan.requests import docker
from vllm_cluster.remote import Fleet, Session

from .base import Component, Resources
from .observation import Observation
from .router_observation import RouterObservation
from .step import step_command

_DRIFT: dict[str, dict[Part, str]] = {
    INSTALL: {"image": "Docker is not installed", "container": "the container is gone with Docker"},
    START: {"service": "Docker is stopped"},
}


class DockerSetup:
    """It adds to the drift of the hosts that have no Docker to ask."""

    def __init__(self, stack: StackPlan, seen: Mapping[str, Observation], routers: RouterObservation) -> None:
        self._request, self._stack, self._seen = docker.request(stack, routers.absent), stack, seen
        self.actions: dict[str, str | None] = {}
        """By host. None for a new one that was not looked at."""
        if self._request is None:
            return
        for plan in (plan for plan in stack.active if seen[plan.group].is_new):
            self.actions |= {
                node.name: None for node in plan.nodes if node.name not in seen[plan.group].hosts
            }
        errors = [(one, name) for one in seen.values() for name, its in one.hosts.items() if its.docker_error]
        errors += [(routers, name) for name, its in routers.routers.items() if its.docker_error]
        silent = [host for host in self._request.hosts if any(name == host.name for _, name in errors)]
        with closing(Fleet(map(Session, silent))) as fleet:
            needed, _ = fleet.attempt(lambda host: host.open().call(docker_setup.needed))
        for one, name in errors:
            if action := needed.get(name):
                self.actions[name] = action
                one.drift.by_host[name] |= _DRIFT[action]
                if its := one.hosts.get(name):
                    one.hosts[name] = replace(its, drift=its.drift | _DRIFT[action], docker_error=None)
                one.notices = [text for text in one.notices if not text.startswith(f"{name}: `docker ")]

    def provide(self, name: str, parent: pulumi.Resource, after: Resources) -> Resources:
        """Returns what to wait for, which is nothing without consent."""
        if self._request is None:
            return []
        component = Component("vllm-cluster:index:Docker", f"{name}-docker", parent, after)
        first = self._seen[self._stack.active[0].group]
        drift = "Docker does not run" if any(self.actions.values()) else None
        command = step_command(name, "docker", self._request, first, component.child(), drift)
        component.register_outputs({})
        return [command]
