"""All groups of a stack: what is done for all while they serve, and then their changes, one at a time."""

from collections.abc import Mapping, Sequence

import pulumi
from pulumi_command import local

from vllm_cluster.contract.service import Part
from vllm_cluster.plan import Plan, StackPlan
from vllm_cluster.plan.requests import rolling, shared
from vllm_cluster.plan.sharing import by_image, by_weights

from .base import Resources
from .driver import Driver
from .group import Group
from .inputs import Secrets
from .observation import Observation


class Rollout:
    def __init__(
        self,
        name: str,
        stack: StackPlan,
        seen: Mapping[str, Observation],
        secrets: Secrets,
        parent: pulumi.Resource,
    ) -> None:
        self._stack, self._secrets, self._parent = stack, secrets, parent
        self.groups = {
            plan.group: Group(name, stack, plan, seen[plan.group], secrets, parent) for plan in stack.groups
        }
        self._active = [self.groups[plan.group] for plan in stack.active]
        self._drivers: dict[str, list[local.Command]] = {}
        self._has_files: dict[str, local.Command] = {}
        self._tried: dict[str, local.Command] = {}
        self.results: dict[str, local.Command] = {}
        """By group, the step after which it is as planned."""

    def check(self, after: Resources) -> Resources:
        return [group.check(after) for group in self._active]

    def prepare(self, new_driver: set[str], after: Resources) -> Resources:
        """Brings the hosts all that they need. It stops nothing."""
        admitted = [group.admit(after) for group in self._active]
        self._bring_weights(self._bring_images(admitted))
        for group in self._active:
            # A preflight needs the new driver, so it then waits for the group's turn.
            if not any(node.name in new_driver for node in group.plan.nodes):
                self._try_out(group, [])
        return list(dict.fromkeys((self._has_files | self._tried).values()))

    def cut_over(self, turns: Sequence[Sequence[Plan]], after: Resources) -> list[local.Command]:
        """A failure ends it, and leaves the later turns untouched. Groups are paused last."""
        last: list[local.Command] = []
        for turn in turns:
            for group in (self.groups[plan.group] for plan in turn):
                name, before = group.plan.group, last or after
                ready = (
                    [self._tried[name], *before] if name in self._tried else [self._try_out(group, before)]
                )
                self.results[name] = group.cut_over(ready)
            last = [self.results[plan.group] for plan in turn]
        for name, group in self.groups.items():
            if group.plan.paused and (paused := group.pause(last or after)):
                self.results[name], last = paused, [paused]
        return last

    def finish(self, after: Resources) -> None:
        kept = [resource for group in self.groups.values() for resource in group.kept]
        for group in self.groups.values():
            group.guard_destroy([*after, *kept])

    def _bring_images(self, after: Resources) -> Resources:
        """One image after another, as they share the hosts' disks and links."""
        secrets = {"VLLM_CLUSTER_REGISTRY_TOKEN": self._secrets.registry_token}
        for plans in by_image(self._stack.active):
            groups, request = [self.groups[plan.group] for plan in plans], shared.images_request(plans)
            pulled = groups[0].step(
                "images", after, _drift(groups, "image", "container"), None, secrets, request
            )
            for group in groups:
                group.find_image([pulled])
            after = [pulled]
        return after

    def _bring_weights(self, after: Resources) -> None:
        secrets = {
            "VLLM_CLUSTER_HUB_TOKEN": self._secrets.hub_token,
            "VLLM_CLUSTER_PROXY_PASSWORD": self._secrets.proxy_password,
        }
        for plans in by_weights(self._stack.active):
            groups, request = [self.groups[plan.group] for plan in plans], shared.weights_request(plans)
            copied = groups[0].step("weights", after, _drift(groups, "weights"), None, secrets, request)
            self._has_files |= dict.fromkeys((plan.group for plan in plans), copied)
            after = [copied]

    def _try_out(self, group: Group, after: Resources) -> local.Command:
        drivers = [command for node in group.plan.nodes for command in self._driver(node.name, after)]
        self._tried[group.plan.group] = group.try_out(drivers, [self._has_files[group.plan.group]])
        return self._tried[group.plan.group]

    def _driver(self, name: str, after: Resources) -> list[local.Command]:
        """The first group on a host changes its driver, for all of them."""
        if name not in self._drivers:
            sharing = [group for group in self._active if name in group.hosts]
            first, stops = sharing[0], rolling.request(self._stack, [group.plan for group in sharing])
            ready = list(dict.fromkeys([*(self._has_files[group.plan.group] for group in sharing), *after]))
            drift = _drift(sharing, "driver", host=name)
            driver = Driver(first.hosts[name], first.plan, stops, first.seen, drift, self._parent, ready)
            self._drivers[name] = driver.commands
        return self._drivers[name]


def _drift(groups: Sequence[Group], *parts: Part, host: str | None = None) -> str | None:
    return next(filter(None, (group.seen.drift.reason(*parts, host=host) for group in groups)), None)
