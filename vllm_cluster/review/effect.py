"""What an `up` will do to the service. The hosts' own word counts before the state's."""

from dataclasses import dataclass
from enum import Enum, auto

from ..contract.secret_variables import SECRET
from ..plan import Node, Plan
from ..plan.requests.driver import may_install
from .deployed import Deployed, Running
from .edits import Edits

_API_KEYS = {"apiKey", "previousApiKey"}


class Service(Enum):
    """Before the change."""

    ABSENT = auto()
    SERVING = auto()
    STOPPED = auto()
    DOWN = auto()


@dataclass(frozen=True)
class Effect:
    service: Service
    starts: bool
    """The engines start, on every host."""
    may_start: bool
    """Only a look at the hosts could tell."""
    new_revision: bool
    new_containers: list[str]
    leaving: list[str]
    drivers: list[str]
    """The hosts that were seen to need another driver."""
    unseen_drivers: list[str]
    """Those that may, but were not looked at."""
    refused: bool
    """A driver must change, and the stack does not allow it."""
    beside: bool
    """All hosts are new, so the old ones serve until these answer."""
    moves_folder: bool
    lost_containers: bool


def effect_of(running: Running, wanted: Deployed, plan: Plan, edits: Edits) -> Effect:
    deployed, group = running.deployed, running.group
    known = [node for node in plan.nodes if deployed and node.container.name in deployed.containers]
    moves_folder = any(deployed and deployed.folders[node.container.name] != node.folder for node in known)
    seen = [] if moves_folder else [running.hosts[node.name] for node in known if node.name in running.hosts]
    lost_containers = any(host.status is None and not host.docker_error for host in seen)

    active = group.active if group else deployed.revision if deployed else None
    new_revision = active != plan.revision
    new_containers = [node.name for node in plan.nodes if _needs_container(running, node)]
    drivers = [name for name, host in running.hosts.items() if host.drift.get("driver")]
    unseen = [node.name for node in plan.nodes if _may_need_driver(running, plan, node, edits)]
    is_stuck = lost_containers or _is_stuck(running) or bool(deployed and deployed.paused)
    service = _service(running, is_stuck)
    if service is Service.STOPPED:
        starts = new_revision
    else:
        has_new_secret = _has_new_secret(running, wanted, edits)
        starts = any([new_revision, new_containers, drivers, has_new_secret, is_stuck])
    return Effect(
        service=service,
        starts=starts,
        may_start=not starts and (bool(unseen) or (running.unfinished and not running.hosts)),
        new_revision=new_revision,
        new_containers=new_containers,
        leaving=_leaving(running, plan),
        drivers=drivers,
        unseen_drivers=unseen,
        refused=bool(drivers) and not may_install(plan),
        beside=bool(deployed) and not any(_was_used(running, node) for node in plan.nodes),
        moves_folder=moves_folder,
        lost_containers=lost_containers,
    )


def _service(running: Running, is_stuck: bool) -> Service:
    group = running.group
    if running.stopped:
        return Service.STOPPED
    if not running.deployed and not (group and group.last_good):
        return Service.ABSENT
    return Service.DOWN if is_stuck or (group and not group.serving) else Service.SERVING


def _is_stuck(running: Running) -> bool:
    """It will not heal without this `up`."""
    group = running.group
    is_blocked = group and any(member.phase == "blocked" for member in group.members.values())
    return bool(any(host.hold for host in running.hosts.values()) or is_blocked or (group and group.down))


def _leaving(running: Running, plan: Plan) -> list[str]:
    """The machines that are cleaned. A renamed one stays, and a forgotten one is not reached."""
    keys = running.deployed.keys if running.deployed else {}
    staying, in_state = {node.host.address for node in plan.nodes}, {name for name, _ in running.containers}

    def leaves(name: str) -> bool:
        address = keys.get(f"hosts[{name}].address")
        if address is None:
            return all(node.name != name for node in plan.nodes)
        return address not in staying and f"{plan.cluster}-{name}-{address}" in in_state

    return list(filter(leaves, keys.get("hosts", [])))


def _needs_container(running: Running, node: Node) -> bool:
    seen, name, digest = running.hosts.get(node.name), node.container.name, node.container.digest
    if (name, digest) not in running.containers:
        return True
    if seen and not seen.docker_error:
        return bool(seen.drift.get("container"))
    return not running.deployed or running.deployed.containers.get(name) != digest


def _may_need_driver(running: Running, plan: Plan, node: Node, edits: Edits) -> bool:
    is_new = not running.deployed or node.container.name not in running.deployed.containers
    is_edited = bool({"driver.version", "driver.firmware", "driver.allow"} & edits.keys())
    return may_install(plan) and node.name not in running.hosts and (is_new or is_edited)


def _has_new_secret(running: Running, wanted: Deployed, edits: Edits) -> bool:
    """Of those that the engine reads only at its start. They leave the revision as it is."""
    if any(wanted.keys.get(key) == SECRET for key in edits):
        return True
    return bool(_API_KEYS & edits.keys()) and not running.rotates_keys


def _was_used(running: Running, node: Node) -> bool:
    """Under this name or at this address."""
    deployed = running.deployed
    return deployed is not None and (
        node.name in deployed.keys["hosts"]
        or any(name.endswith(f"-{node.host.address}") for name in deployed.containers)
    )
