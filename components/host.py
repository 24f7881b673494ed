"""A server: the ways to reach it, and the cluster's folder on it."""

import shlex
from typing import Generic, TypeVar

import pulumi
import pulumi_docker as docker
from pulumi.runtime import rpc
from pulumi_command import remote

from vllm_cluster.contract import files
from vllm_cluster.plan import Place
from vllm_cluster.remote import ownership
from vllm_cluster.remote.identity import Identity
from vllm_cluster.remote.quoting import for_any_shell

from .base import HOST, Component, Resources
from .commands import ANYONES, Inputs, operators_own, update_text, will_run, with_texts
from .observation import Observation
from .removal import removal

_Connection = TypeVar("_Connection", remote.ConnectionArgs, remote.ProxyConnectionArgs)
_Place = TypeVar("_Place", bound=Place, covariant=True)


class Host(Component, Generic[_Place]):
    def __init__(
        self,
        group: str,
        cluster: str,
        node: _Place,
        seen: Observation,
        parent: pulumi.Resource,
        after: Resources,
    ) -> None:
        self.node, self.state, self._seen = node, seen.state, seen
        self.label = f"{group}-{node.identity}"
        super().__init__(HOST, self.label, parent, after)
        # First, so that it is deleted last, and also cleans after an `up` that failed early.
        cleaner = removal(f"{self.label}-removal", cluster, node, seen, self.child())
        self.folder = self._folder(cleaner)
        self.docker = docker.Provider(
            self.label,
            host=f"ssh://{node.host.address}",
            ssh_opts=seen.ssh_options.get(node.name),
            opts=self.child(),
        )
        if node.name in seen.drift.containers:
            self._warn_if_new()
        # `vllm-cluster forget` finds the host in the state by this.
        self.register_outputs({"host": node.name})

    def _warn_if_new(self) -> None:
        """For a host that runs the cluster already. Its preview would show nothing but creations."""
        warning = (
            f"{self.node.name}: runs this cluster already, but this state does not know of it. "
            "`up` replaces its container, which restarts the service. If a colleague has the state, use that."
        )

        def look(id: object) -> None:
            if id == rpc.UNKNOWN or pulumi.output.contains_unknowns(id):
                pulumi.log.warn(warning, self)

        # A provider has no id until it is created, whereas a Command makes one up in a preview.
        self.docker.id.apply(look, run_with_unknowns=True)

    def agent(
        self,
        verb: str,
        stdin: pulumi.Input[str],
        drift: str | None,
        opts: pulumi.ResourceOptions,
        follows: pulumi.Input[str] | None = None,
    ) -> remote.Command:
        command = for_any_shell(shlex.join(["python3", "-IS", files.host_agent(self.node.folder), verb]))
        last = self.state.of(f"{self.label}-{verb}")
        inputs, own = with_texts({"stdin": stdin}, command, last, drift, follows), self._own()
        runs = will_run(inputs | {"triggers": [self.node.folder]}, last)
        return self._command(verb, inputs, operators_own(own, last.get("connection", own), runs), opts)

    def _folder(self, after: pulumi.Resource) -> remote.Command:
        node, last = self.node, self.state.of(f"{self.label}-folder")
        drift = self._seen.drift.reason("agent", host=node.name)
        update = update_text(for_any_shell(ownership.mark(node)), last, rerun=bool(drift and last))
        # Only a first creation or a replacement takes up ignored inputs, and the state tells them apart.
        create = for_any_shell(ownership.mark(node, is_new=not last, keep=bool(last)))
        moves = last.get("triggers") != [node.folder]
        stays = not moves and update == last.get("update") and not last.get("delete")
        opts = pulumi.ResourceOptions(
            depends_on=[after], ignore_changes=["create", *(["connection"] if stays else [])]
        )
        return self._command("folder", {"create": create, "update": update}, self._own(), self.child(opts))

    def _command(
        self,
        name: str,
        inputs: Inputs,
        connection: pulumi.Input[remote.ConnectionArgs],
        opts: pulumi.ResourceOptions,
    ) -> remote.Command:
        return remote.Command(
            f"{self.label}-{name}",
            connection=connection,
            triggers=[self.node.folder],
            add_previous_output_in_env=False,
            opts=opts,
            **inputs,
        )

    def _own(self) -> remote.ConnectionArgs:
        identity = self._seen.identities.get(self.node.name)
        if self._seen.is_preview:
            identity = self._anyone(identity)
        if identity is None:
            return remote.ConnectionArgs(host=self.node.login.hostname, user=self.node.login.user)
        connection = _login(remote.ConnectionArgs, identity)
        if identity.jump:
            connection.proxy = _login(remote.ProxyConnectionArgs, identity.jump)
        return connection

    def _anyone(self, identity: Identity | None) -> Identity:
        """A plan can leave a login's values open, but not whether it has a key file or a jump host."""
        if identity:
            hop = identity.jump
            return _open(bool(identity.private_key), _open(bool(hop.private_key)) if hop else None)
        # What staging used last is the best guess for a host that was not reached.
        guess = {"privateKey": True, "proxy": {"privateKey": True} if self.node.ssh.jump else None}
        last = self.state.of(f"{self.label}-stage").get("connection", guess)
        return _open(
            "privateKey" in last, _open("privateKey" in last["proxy"]) if last.get("proxy") else None
        )


def _open(has_key: bool, jump: Identity | None = None) -> Identity:
    return Identity(ANYONES, ANYONES, ANYONES, ANYONES, ANYONES if has_key else None, ANYONES, jump)


def _login(kind: type[_Connection], identity: Identity) -> _Connection:
    return kind(
        host=identity.host,
        port=identity.port,
        user=identity.user,
        host_key=identity.host_key,
        private_key=identity.private_key,
        agent_socket_path=identity.agent_socket,
        dial_error_limit=3,
        per_dial_timeout=10,
    )
