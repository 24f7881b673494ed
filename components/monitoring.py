"""Prometheus, Alertmanager and Grafana. They change after the service, and their faults are only warnings."""

from typing import NamedTuple

import pulumi
import pulumi_docker as docker
from pulumi_command import local

from vllm_cluster.contract.monitoring import PORT_LABEL, VerifyRequest
from vllm_cluster.contract.target import Target
from vllm_cluster.plan import StackPlan
from vllm_cluster.plan import monitoring as plan
from vllm_cluster.plan.digest import digest
from vllm_cluster.steps import monitoring_config as step
from vllm_cluster.steps.images import TOKEN

from .base import HOST, Component, Resources
from .commands import as_json
from .inputs import Secrets
from .monitoring_observation import MonitoringObservation, label_of
from .numbered_containers import NumberedContainer
from .observation import is_mocked
from .paused import keep_hosts
from .removal import removal
from .step import step_command

_TOKEN, _PASSWORD = "vllm-cluster:index:Monitoring", "vllm-cluster:index:GrafanaPassword"


class Outcome(NamedTuple):
    is_applied: pulumi.Output[bool]
    """Whether the host has the stack's settings."""
    password: pulumi.Output[str | None]
    """Grafana's. None until it has one."""


def monitor(
    name: str,
    stack: StackPlan,
    seen: MonitoringObservation,
    secrets: Secrets,
    cluster: pulumi.Resource,
    after: Resources,
) -> Outcome:
    """`name` is the cluster's. A host that does not answer keeps its resources, so that none dials it."""
    keep_hosts(seen.state, seen.absent, cluster)
    label = label_of(name, stack) if stack.monitoring else ""
    said: pulumi.Output[str] = pulumi.Output.from_input("")
    if label and label not in seen.absent:
        said = Monitoring(name, stack, seen, secrets, cluster, after).said
    # In a component of its own, since those of a kept host have their outputs written again in clear.
    kept = seen.state.component(_PASSWORD, name).get("password")
    password = kept if kept and seen.is_preview else said.apply(lambda text: _password_in(text) or kept)
    is_applied = pulumi.Output.unsecret(said.apply(lambda text: step.READY in text))
    outcome = Outcome(is_applied, pulumi.Output.secret(password))
    Component(_PASSWORD, name, cluster, []).register_outputs({"password": outcome.password})
    return outcome


class Monitoring(Component):
    def __init__(
        self,
        name: str,
        stack: StackPlan,
        seen: MonitoringObservation,
        secrets: Secrets,
        cluster: pulumi.Resource,
        after: Resources,
    ) -> None:
        assert stack.monitoring
        self._label, self._place = label_of(name, stack), stack.monitoring
        self._stack, self._seen = stack, seen
        super().__init__(_TOKEN, self._label, cluster, [self._reach_host(cluster), *after])
        self.said = self._deploy(plan.command_options(pulumi.get_stack(), name), secrets)
        self.register_outputs({})

    def _deploy(self, options: list[str], secrets: Secrets) -> pulumi.Output[str]:
        """Returns what the step that configures it printed."""
        label, stack, seen = self._label, self._stack, self._seen
        containers = [
            NumberedContainer(label, stack.monitoring_cluster, self._place, one, seen.state, seen.containers)
            for one in plan.programs(stack)
        ]
        request = plan.config_request(stack, options, [one.name for one in containers])
        logs_in = any(image.registry_user for image in request.images.values())
        given = {
            step.WEBHOOK_SECRET: secrets.alert_webhook,
            step.EMAIL_SECRET: secrets.alert_email,
            step.SMTP_SECRET: secrets.smtp_password,
            TOKEN: secrets.registry_token if logs_in else None,
        }
        hidden = self.child(pulumi.ResourceOptions(additional_secret_outputs=["stdout"]))
        drift = self._seen.drift.reason()
        configured = step_command(label, "monitoring_config", request, self._seen, hidden, drift, None, given)
        said = configured.stdout.apply(lambda text: text or "")

        def run() -> None:
            made = [self._make(one, configured) for one in containers]
            follows = pulumi.Output.all(said, *(one.id for one in made)).apply(digest)
            last = self.child(pulumi.ResourceOptions(depends_on=made))
            verify = VerifyRequest(request.hosts)
            step_command(label, "monitoring_verify", verify, self._seen, last, None, follows)

        if self._seen.is_preview or is_mocked():
            run()
        else:
            # Without its image or its folder a container would fail, and the whole `up` with it.
            said.apply(lambda text: run() if step.READY in text else None)
        return said

    def _reach_host(self, cluster: pulumi.Resource) -> local.Command:
        """Not the groups' Host, whose Command for the folder could fail. The step makes the folder.

        It stands beside theirs, so that `destroy` cleans it no sooner than them.
        """
        place, seen = self._place, self._seen
        host = Component(HOST, self._label, cluster, [])
        cleaner = removal(f"{self._label}-removal", self._stack.monitoring_cluster, place, seen, host.child())
        self._docker = docker.Provider(
            self._label,
            host=f"ssh://{place.host.address}",
            ssh_opts=seen.ssh_options.get(place.name),
            opts=host.child(),
        )
        # By these, `forget` and a later `up` find a host that the stack file has dropped.
        host.register_outputs({"host": place.name, "target": as_json(Target(*place.target))})
        return cleaner

    def _make(self, container: NumberedContainer[plan.Program], after: pulumi.Resource) -> docker.Container:
        program = container.program
        options = pulumi.ResourceOptions(
            provider=self._docker,
            depends_on=[after],
            # The step and the host's removal take it away. The provider would fail on a host that is down.
            retain_on_delete=True,
        )
        return container.make(
            self.child(options),
            {PORT_LABEL: str(program.port)},
            command=program.arguments or None,
            envs=[f"{name}={value}" for name, value in program.env.items()] or None,
        )


def _password_in(said: str) -> str | None:
    lines = (line for line in said.splitlines() if line.startswith(step.PASSWORD))
    return next((line.removeprefix(step.PASSWORD) for line in lines), None)
