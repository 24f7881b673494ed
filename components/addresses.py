"""A name may resolve differently for a colleague, so the state keeps the address that was deployed."""

import json

import pulumi

from vllm_cluster.plan import Login
from vllm_cluster.remote.logins import needs_resolver, resolve_logins
from vllm_cluster.spec import ClusterSpec, Host

from .removal import RESOLVED_ADDRESS
from .state import State, read_state


def logins_for(cluster: str, spec: ClusterSpec, hosts: list[Host]) -> dict[str, Login]:
    named = [host for host in hosts if needs_resolver(host)]
    state = read_state() if named else State()
    deployed = {host.name: at for host in named if (at := _deployed_address(state, cluster, host))}
    return resolve_logins(spec, hosts, deployed, may_dial=spec.observe or not pulumi.runtime.is_dry_run())


def _deployed_address(state: State, cluster: str, host: Host) -> str | None:
    ending = f"-{host.name}-{host.address}"
    in_groups = (one for one in state.folders() if one.startswith(f"{cluster}.") and one.endswith(ending))
    label = cluster + ending if state.of(f"{cluster}{ending}-removal") else next(in_groups, cluster + ending)
    if removal := state.of(f"{label}-removal"):
        return (removal.get("environment") or {}).get(RESOLVED_ADDRESS)
    # An earlier version kept it only in the launch.
    members = json.loads(state.of(f"{label}-stage").get("stdin", "{}")).get("members", [])
    return next((member["address"] for member in members if member["name"] == host.name), None)
