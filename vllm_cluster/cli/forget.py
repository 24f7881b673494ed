"""`vllm-cluster forget`."""

import json
import time
from typing import Annotated

import typer

from ..remote.destroy_script import without_hosts
from ..spec import ClusterSpec, SpecError
from .common import ClusterOption, JsonOption, StackOption, bad_input, notes, print_json
from .stacks import find_stack_file, load_stack, name_for_pulumi
from .state import Exported, name_in, pulumi


def forget(
    host: Annotated[str, typer.Argument(help="The dead host's name in the stack.")],
    stack: StackOption = None,
    cluster: ClusterOption = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Back up Pulumi's state and drop a dead host from it, so that `up` and `destroy` work on the rest.

    Nothing on any host is touched. This command needs Pulumi and the state.

    Example: vllm-cluster forget worker --stack ascend
    """
    file = find_stack_file(stack).absolute()
    name = name_for_pulumi(stack)
    exported = pulumi(file.parent, "stack", "export", "--stack", name)
    state = json.loads(exported)
    spec = _spec(stack, cluster)
    current = [f"-{one.name}-{one.address}" for one in spec.hosts] if spec else []
    dropped = drop_host(state["deployment"], host, current, cluster)
    if not dropped:
        raise bad_input(host, f"the state of the stack {name} has no such host. Check the name.")
    if spec and (own := [name for name, one in spec.groups.items() if host in [at.name for at in one.hosts]]):
        notes.print(
            f"If {host} will come back, it need not be forgotten: "
            f"set `paused: true` on the group {' and '.join(own)}, and run `pulumi up`."
        )
    if not yes:
        typer.confirm(f"Forget the {len(dropped)} resources of {host}?", abort=True, err=True)
    backup = file.with_name(f"{name.rpartition('/')[2]}-{time.strftime('%Y%m%d-%H%M%S')}.backup.json")
    backup.touch(mode=0o600, exist_ok=False)
    backup.write_text(exported)
    pulumi(file.parent, "stack", "import", "--stack", name, stdin=json.dumps(state))
    if as_json:
        print_json({"backup": str(backup), "forgotten": dropped})
    is_plain = not (spec and (spec.groups or spec.router))
    places = "hosts" if is_plain else "hosts, groups and router.hosts"
    notes.print(
        f"Forgot {host}. `pulumi stack import --file {backup.name}` undoes that.\n"
        f"Next, run `pulumi destroy`, or take {host} out of {places}, "
        "adjust serve.parallel and run `pulumi up`."
    )


def drop_host(deployment: Exported, host: str, current: list[str], cluster: str | None = None) -> list[str]:
    """Removes the host's resources and all references to them. Returns their URNs."""
    resources = deployment.get("resources", [])
    # It has a Host in each group and among the routers, and all its components there have that one's name.
    # The Router has the name of its Cluster.
    roots = {
        (resource.get("parent"), name_in(resource["urn"]))
        for resource in resources
        if resource["type"] == "vllm-cluster:index:Host"
        and resource.get("outputs", {}).get("host") == host
        and cluster in (None, name_in(resource.get("parent", "")))
    }
    # After a change of address the state holds the host twice, and the dead one is not in the stack file.
    roots = {root for root in roots if not root[1].endswith(tuple(current))} or roots
    dropped: set[str] = set()
    for resource in resources:
        if (resource.get("parent"), name_in(resource["urn"])) in roots or resource.get("parent") in dropped:
            dropped.add(resource["urn"])
    deployment["resources"] = [resource for resource in resources if resource["urn"] not in dropped]
    for resource in deployment["resources"]:
        for urns in (resource.get("dependencies"), *resource.get("propertyDependencies", {}).values()):
            if urns:
                urns[:] = [urn for urn in urns if urn not in dropped]
    _drop_from_destroy_check(deployment, roots)
    return sorted(dropped)


def _drop_from_destroy_check(deployment: Exported, roots: set[tuple[str, str]]) -> None:
    parents = {resource["urn"]: resource.get("parent") for resource in deployment["resources"]}
    for resource in deployment["resources"]:
        if resource["type"] == "command:local:Command" and resource["urn"].endswith("-destroy-check"):
            cluster = parents[resource["parent"]]
            prefix = name_in(resource["urn"]).removesuffix("destroy-check")
            gone = [label.removeprefix(prefix) for parent, label in roots if parent == cluster]
            for values in (resource["inputs"], resource["outputs"]):
                values["stdin"] = without_hosts(values["stdin"], gone)


def _spec(stack: str | None, cluster: str | None) -> ClusterSpec | None:
    try:
        return load_stack(stack, cluster).spec
    except SpecError:
        return None
