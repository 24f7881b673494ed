"""Servers in, one vLLM endpoint out."""

from dataclasses import replace
from typing import Any

import pulumi
from pulumi_command import local, remote

from vllm_cluster.plan import StackPlan, build_stack, cluster_id
from vllm_cluster.plan.outputs import outputs_of
from vllm_cluster.plan.requests import driver
from vllm_cluster.plan.stack import MONITORING, ROUTER, with_group
from vllm_cluster.plan.warnings import stack_warnings
from vllm_cluster.review import Deployed
from vllm_cluster.review.deployed import routers_of
from vllm_cluster.review.monitoring import monitored_of
from vllm_cluster.review.stack import StackRunning
from vllm_cluster.spec import ClusterSpec
from vllm_cluster.spec.groups import DEFAULT_GROUP
from vllm_cluster.spec.stack import config_of

from . import cli_version, deployed
from .addresses import logins_for
from .args import ClusterArgs
from .base import Resources, plain_errors
from .change_review import print_review
from .commands import as_json
from .docker_setup import DockerSetup
from .earlier_groups import refuse_held_cards
from .first_up import refuse_faults
from .group import Group
from .inputs import Inputs, Secret, Secrets
from .looking import Observer, look_at_hosts, raise_together
from .monitoring import monitor
from .monitoring_observation import MonitoringObservation
from .observation import Observation, is_mocked
from .rollout import Rollout
from .router import Router
from .router_observation import RouterObservation

_Looked = tuple[StackPlan, dict[str, Observation], RouterObservation, MonitoringObservation]
"""The plan, and what was seen of each group, of the routers and of monitoring."""


class Cluster(pulumi.ComponentResource):
    """`spec` has the keys of a stack file, without their `vllm-cluster:` prefix."""

    url: pulumi.Output[str]
    """The OpenAI-compatible base URL. It resolves once the service has answered."""
    model: pulumi.Output[str]
    outputs: dict[str, Any]
    """All that a stack exports: url, model, curl, nodes, prometheus and, where they apply, models, groups,
    grafana, prometheusUrl and apiKey.
    These wait for no step, and describe what is wanted."""
    live_outputs: dict[str, pulumi.Output[Any]]
    """The same, once they are true, and grafanaPassword.
    Export these: a failed `up` leaves them as they were."""
    _keeps_config = True
    """In the state, where the commands find a cluster that no stack file describes."""

    def __init__(
        self,
        name: str,
        spec: ClusterArgs | ClusterSpec,
        *,
        api_key: Secret = None,
        previous_api_key: Secret = None,
        hub_token: Secret = None,
        registry_token: Secret = None,
        proxy_password: Secret = None,
        alert_webhook: Secret = None,
        alert_email: Secret = None,
        smtp_password: Secret = None,
        observer: Observer | None = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        self._label, self._observer = name, observer
        with plain_errors():
            for_alerts = alert_webhook, alert_email, smtp_password
            secrets = Secrets(
                api_key, hub_token, registry_token, proxy_password, previous_api_key, *for_alerts
            )
            self._inputs = inputs = Inputs(spec, secrets)
        self._comes_first = not (inputs.outputs or (opts and opts.depends_on))
        # Without Outputs, a host that cannot be reached leaves no trace in the state.
        looked = None if inputs.outputs else self._look()
        if inputs.outputs or inputs.awaited_keys:
            resolved: pulumi.Output[Resources] = pulumi.Output.from_input(inputs.resolve())
            opts = pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(depends_on=resolved))
        super().__init__(deployed.CLUSTER, name, None, opts)

        if looked:
            answered, self.outputs = self._deploy(*looked), self._outputs(looked[0])
        else:
            # Resources have their hosts' addresses in their names, so they are made once those are there.
            # The URN comes after all of `depends_on`, which may wait for a new server to boot.
            registered: pulumi.Output[object] = resolved.apply(lambda _: self.urn.future())
            later = registered.apply(lambda _: self._look())
            answered = later.apply(lambda looked: self._deploy(*looked))
            keys = self._outputs(build_stack(inputs.spec, name))
            self.outputs = {key: self._once_known(later, key) for key in keys}
        self.url = answered.apply(lambda _: self.outputs["url"])
        self.model = answered.apply(lambda _: self.outputs["model"])
        self.live_outputs = {key: _if_true(answered, value) for key, value in self.outputs.items()}
        if inputs.spec.monitoring:
            password: pulumi.Output[str | None] = answered.apply(lambda _: self._monitoring.password)
            self.live_outputs["grafanaPassword"] = _if_true(answered, password)

    def _look(self) -> _Looked:
        spec, unknown = self._inputs.spec, self._inputs.unknown
        asked = [host for index, host in enumerate(spec.hosts) if f"hosts[{index}].address" not in unknown]
        identifier = cluster_id(pulumi.get_project(), pulumi.get_stack(), self._label)
        with plain_errors():
            logins = {} if is_mocked() else logins_for(self._label, spec, asked)
            stack = build_stack(spec, identifier, logins, api_key=self._inputs.secrets.api_key is not None)
            seen, routers, monitoring = look_at_hosts(self._label, stack, unknown, self._observer)
            refuse_held_cards(self._label, stack, seen[stack.groups[0].group].state)
            # What the cluster waits for may yet bring the model or the package that is missing.
            if self._comes_first:
                refuse_faults(stack, seen)
            raise_together([one.refusal for one in seen.values() if one.refusal])
            return stack, seen, routers.result().finish(), monitoring.result()

    def _deploy(
        self,
        stack: StackPlan,
        seen: dict[str, Observation],
        routers: RouterObservation,
        monitoring: MonitoringObservation,
    ) -> pulumi.Output[bool]:
        """The result resolves once the service has answered, or is false if it did not."""
        name, inputs, docker = self._label, self._inputs, DockerSetup(stack, seen, routers)
        self._warn(stack, [*seen.values(), routers, monitoring])
        running = deployed.what_runs(name, stack, seen, routers.drift, monitoring.drift)
        running = replace(running, docker=docker.actions | monitoring.docker)
        wanted = print_review(name, running, stack, seen, inputs, self)

        rollout = Rollout(name, stack, seen, inputs.secrets, self)
        checked = rollout.check(after=inputs.sources)
        has_docker = docker.provide(name, self, after=checked)
        prepared = rollout.prepare(running.new_driver(stack), after=[*checked, *has_docker])
        router = Router(name, stack, routers, inputs.secrets, self) if stack.routers else None
        prepared = [*prepared, *(router.prepare(after=[*inputs.sources, *has_docker]) if router else [])]
        done = rollout.cut_over(running.turns(stack), after=prepared)
        done = [*done, router.finish(after=done)] if router else done
        rollout.finish(after=done)
        if stack.monitoring or monitoring.absent:
            self._monitor(stack, monitoring, running, after=done)

        answered = pulumi.Output.all(*map(_succeeded, done)).apply(all)
        answered.apply(lambda _: _end_leases([*seen.values(), routers]))
        self._keep_records(stack, running, wanted, rollout, answered)
        config = {"config": as_json(config_of(stack.spec))} if self._keeps_config else {}
        inferred = deployed.inferred_record(running.groups.get(DEFAULT_GROUP))
        self.register_outputs(self._outputs(stack) | config | inferred)
        return answered

    def _monitor(
        self, stack: StackPlan, seen: MonitoringObservation, running: StackRunning, after: Resources
    ) -> None:
        self._monitoring = monitor(self._label, stack, seen, self._inputs.secrets, self, after)
        record = self._monitoring.is_applied.apply(
            lambda is_so: monitored_of(stack) if is_so else running.monitoring
        )
        deployed.keep_record(with_group(self._label, MONITORING), record, self)

    def _warn(self, stack: StackPlan, seen: list[Observation]) -> None:
        texts = [
            *cli_version.warnings(),
            *(text for one in seen for text in (*one.notices, *map(str, one.faults))),
            *stack_warnings(stack),
            *driver.warnings(stack.groups[0]),
        ]
        for text in dict.fromkeys(texts):
            pulumi.log.warn(text, self)

    def _keep_records(
        self,
        stack: StackPlan,
        running: StackRunning,
        wanted: pulumi.Output[dict[str, Deployed]],
        rollout: Rollout,
        answered: pulumi.Output[bool],
    ) -> None:
        """Each group's changes as soon as that group has, since a later one may fail."""

        def keep(group: Group, result: local.Command) -> None:
            before, new = running.groups[group.plan.group].deployed, wanted[group.plan.group]
            record = _succeeded(result).apply(lambda has: new if has else before)
            deployed.keep_record(group.name, record, self)
            # A router takes a new key only once every group has it.
            is_front = group.plan is stack.groups[0] and not stack.routers and not pulumi.runtime.is_dry_run()
            if is_front and group.set_key and before and before.has_head(group.plan):
                self._watch_key(before, new, _succeeded(group.set_key))

        for name, result in rollout.results.items():
            keep(rollout.groups[name], result)
        if stack.routers:
            record = answered.apply(lambda has: routers_of(stack) if has else running.routers)
            deployed.keep_record(with_group(self._label, ROUTER), record, self)

    def _watch_key(self, old: Deployed, wanted: pulumi.Output[Deployed], stored: pulumi.Output[bool]) -> None:
        def look(is_stored: bool, new: Deployed) -> None:
            if is_stored and old.secrets.get("apiKey") not in (None, new.secrets["apiKey"]):
                self._key_rotated()

        pulumi.Output.all(stored, wanted).apply(lambda known: look(*known))

    def _key_rotated(self) -> None:
        """The head has taken a new apiKey, which counts even if the rest of the change is rolled back."""

    def _outputs(self, stack: StackPlan) -> dict[str, Any]:
        outputs, key = outputs_of(stack), self._inputs.secrets.api_key
        named = {place.name for place in (*(plan.head for plan in stack.groups), *stack.routers[:1])}
        named |= {stack.monitoring.name} if stack.monitoring else set()
        hosts = (index for index, host in enumerate(stack.spec.hosts) if host.name in named)
        if any(f"hosts[{index}].address" in self._inputs.unknown for index in hosts):
            with_addresses = {"url", "curl", "prometheus", "groups", "grafana", "prometheusUrl"}
            outputs |= dict.fromkeys(outputs.keys() & with_addresses, pulumi.UNKNOWN)
        return outputs if key is None else outputs | {"apiKey": pulumi.Output.secret(key)}

    def _once_known(self, later: pulumi.Output[_Looked], key: str) -> pulumi.Output[Any]:
        return later.apply(lambda looked: self._outputs(looked[0])[key])


def _end_leases(seen: list[Observation]) -> None:
    """What Pulumi deletes afterwards would take our own lease for another operator's."""
    for one in seen:
        one.end_lease()


def _succeeded(command: local.Command | remote.Command) -> pulumi.Output[bool]:
    """With `--continue-on-error` a failed resource resolves too, but its outputs are unknown."""
    if pulumi.runtime.is_dry_run():
        return command.urn.apply(lambda _: True)
    return command.urn.apply(lambda _: command.stdout.is_known())


def _if_true(condition: pulumi.Output[bool], value: object) -> pulumi.Output[Any]:
    """Pulumi keeps the old value of an output that a failed `up` leaves out."""
    return condition.apply(lambda holds: value if holds else None)
