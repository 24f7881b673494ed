"""What `destroy` runs. Both are local Commands, since a remote one would log in with the state's old key."""

from collections.abc import Sequence

import pulumi
from pulumi_command import local

from vllm_cluster.plan import Place
from vllm_cluster.remote import ownership
from vllm_cluster.remote.destroy_script import on_hosts
from vllm_cluster.remote.logins import needs_resolver

from .base import Component, Resources
from .observation import Observation

RESOLVED_ADDRESS = "RESOLVED_ADDRESS"
_SHELL = ["sh", "-s"]


def removal(
    name: str, cluster: str, node: Place, seen: Observation, opts: pulumi.ResourceOptions
) -> local.Command:
    """Cleans a host at `destroy`, and when it leaves the stack.

    `up --replace` makes a new resource and then deletes the old, which must clean nothing. So each has a
    number, and the new one cancels all earlier ones: a failed move leaves one for the folder that it may
    come back to. Only a replacement takes up ignored inputs.
    """
    last = seen.state.of(name)
    number = int(last["delete"].split()[1]) if last else 0
    script = ownership.removal(cluster, node)
    return local.Command(
        name,
        interpreter=_SHELL,
        create=f"cancel {number}" if number else None,
        delete=f"remove {number + 1}",
        stdin=on_hosts(script, [node], seen.ssh_options, "This host was not cleaned."),
        # Only a record, for addresses.py: this is the one Command of a host that changes without running.
        environment={RESOLVED_ADDRESS: node.cluster_address} if needs_resolver(node.host) else None,
        triggers=[node.folder],
        add_previous_output_in_env=False,
        opts=opts.merge(pulumi.ResourceOptions(ignore_changes=["create", "delete"])),
    )


class DestroyCheck(Component):
    """Made last, so deleted first: it refuses a `destroy` while a host is dead or another `up` runs."""

    def __init__(
        self,
        name: str,
        cluster: str,
        nodes: Sequence[Place],
        seen: Observation,
        parent: pulumi.Resource,
        after: Resources,
    ) -> None:
        super().__init__("vllm-cluster:index:DestroyCheck", f"{name}-destroy-check", parent, after)
        script = ownership.require_free(cluster)
        local.Command(
            f"{name}-destroy-check",
            interpreter=_SHELL,
            delete="check",
            stdin=on_hosts(script, nodes, seen.ssh_options, "Nothing was removed from the hosts."),
            add_previous_output_in_env=False,
            opts=self.child(),
        )
        self.register_outputs({})
