"""The program's look at monitoring's host. Nothing that it finds stops an `up`."""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field

import pulumi

from vllm_cluster.agent.host import docker_setup
from vllm_cluster.agent.monitoring.observation import observe
from vllm_cluster.contract.codec import from_json
from vllm_cluster.contract.docker import INSTALL
from vllm_cluster.contract.monitoring import ConfigRequest, SeenMonitoring
from vllm_cluster.contract.router import SeenContainer
from vllm_cluster.contract.target import Target
from vllm_cluster.plan import StackPlan
from vllm_cluster.plan.stack import MONITORING, with_group
from vllm_cluster.remote import Fleet, Session, ssh
from vllm_cluster.steps.monitoring_config import READY

from .base import HOST
from .numbered_containers import first_fault, first_left_over
from .observation import Observation, is_mocked
from .paused import hosts_in_state
from .sessions import SHORT_LOGIN_SECONDS, ssh_options_of
from .state import State

_OBSERVE_SECONDS = 30


@dataclass
class MonitoringObservation(Observation):
    containers: list[SeenContainer] | None = None
    """None if the host was not asked."""
    absent: list[str] = field(default_factory=list)
    """The labels of the hosts that do not answer: the stack's, and those that it has left."""


def label_of(name: str, stack: StackPlan) -> str:
    assert stack.monitoring
    return f"{with_group(name, MONITORING)}-{stack.monitoring.identity}"


def observe_monitoring(
    name: str, stack: StackPlan, unknown: Sequence[str], state: State
) -> MonitoringObservation:
    if is_mocked():
        return MonitoringObservation()
    seen, place = MonitoringObservation(state=state, is_preview=pulumi.runtime.is_dry_run()), stack.monitoring
    targets = {
        label: from_json(Target, json.loads(state.component(HOST, label)["target"]))
        for label in hosts_in_state(state, stack.monitoring_cluster)
    }
    label = label_of(name, stack) if place else ""
    if place and not ssh.is_placeholder(place.host.address):
        targets[label] = Target(*place.target)
        seen.ssh_options = ssh_options_of([place], state)
    elif place and not seen.is_preview:
        seen.absent.append(label)
        seen.notices.append(
            f"monitoring.host: the address of {place.name} is a placeholder. Put its own there."
        )
    step = state.of(f"{label}-monitoring_config")
    last = from_json(ConfigRequest, json.loads(step["stdin"])) if READY in step.get("stdout", "") else None
    found = None
    if not unknown and (stack.spec.observe or not seen.is_preview):
        found = _look(targets, label, last, seen, bool(stack.spec.docker.allow))
    if place and (seen.docker or (step and not last)):
        why = "Docker does not run" if seen.docker else "the last `up` could not change it"
        seen.drift.by_host[place.name] = {"revision": why}
    # After a failure the state lacks the containers, whose names must not be taken again.
    if place and found and (stack.spec.observe or not last):
        seen.containers = found.containers
        if last and (reason := _drift(found, last.hosts[0].containers)):
            seen.drift.by_host[place.name] = {"revision": reason}
    return seen


def _look(
    targets: dict[str, Target],
    wanted: str,
    last: ConfigRequest | None,
    seen: MonitoringObservation,
    installs_docker: bool,
) -> SeenMonitoring | None:
    """What the host with the label `wanted` said."""
    found = None
    for label, target in targets.items():

        def ask(host: Session[Target], is_wanted: bool = label == wanted) -> SeenMonitoring | None:
            host.open(SHORT_LOGIN_SECONDS).patience = _OBSERVE_SECONDS
            if is_wanted and installs_docker and (action := host.call(docker_setup.needed)):
                seen.docker[host.name] = action
                return SeenMonitoring([], None) if action == INSTALL else None
            return host.call(observe, last.digest if last else None)

        with closing(Fleet([Session(target, role="alone")])) as fleet:
            answers, failures = fleet.attempt(ask)
        found = answers.get(target.name) if label == wanted else found
        for failure in failures.values():
            seen.absent.append(label)
            way_out = "" if label == wanted else f", or `vllm-cluster forget {target.name}` if it is gone"
            seen.notices.append(
                f"monitoring is left as it is. {failure} "
                f"The service is not affected. Run `pulumi up` when the host is back{way_out}."
            )
    return found


def _drift(found: SeenMonitoring, wanted: list[str]) -> str | None:
    on_host = found.containers
    return found.config_fault or first_fault(on_host, wanted) or first_left_over(on_host, wanted)
