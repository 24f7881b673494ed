"""Docker itself, on all hosts of a stack. Without consent to install it, the checks alone ask for it."""

from collections.abc import Mapping

import pulumi

from vllm_cluster.plan import StackPlan
from vllm_cluster.plan.requests import docker

from .base import Component, Resources
from .observation import Observation
from .router_observation import RouterObservation
from .step import step_command


class DockerSetup:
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
        for one in (*seen.values(), routers):
            self.actions |= one.docker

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
