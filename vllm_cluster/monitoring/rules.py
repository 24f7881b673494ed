"""Prometheus's rules: what it records of each group, and when it raises an alert."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..agent.router.render_split import SMG_SERVER
from ..contract import metrics
from ..contract.monitoring import ALERTMANAGER, ENGINE, ROUTER, STACK_LABEL, SUPERVISOR, Watch
from .queries import CHANGING, GROUP_UP, STOPPED, of_any_version

_HOST, _GROUP, _MODEL = (f"{{{{ $labels.{label} }}}}" for label in ("host", "group", "model"))
_BY_NODE = f"by ({STACK_LABEL}, group, model, host)"
_CERTIFICATE_DAYS = 14
_LOAD_SECONDS = 300
_STUCK_SECONDS = 2 * 3600


@dataclass(frozen=True)
class _Alert:
    name: str
    severity: str
    when: str
    summary: str
    next: str
    seconds: int = 0
    """How long it must hold, if longer than the stack's `after`."""


def rule_file(watch: Watch) -> dict[str, Any]:
    """One group, so that each rule sees what those before it have just recorded."""
    own = _Rules(watch)
    rules: list[dict[str, Any]] = [{"record": name, "expr": query} for name, query in own.records().items()]
    rules += [
        {
            "alert": alert.name,
            "expr": alert.when,
            "for": f"{max(watch.after, alert.seconds)}s",
            "labels": {"severity": alert.severity},
            "annotations": {"summary": alert.summary, "next": alert.next},
        }
        for alert in (*own.of_service(), *own.of_hosts(), *own.of_load(), *own.of_routers(), *own.of_itself())
    ]
    return {"groups": [{"name": watch.cluster, "interval": f"{watch.interval}s", "rules": rules}]}


class _Rules:
    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self._not_stopped = f"unless on (group) {self._of(STOPPED)} == 1"
        self._unplanned = f"{self._not_stopped} unless on (group) {self._of(CHANGING)} == 1"
        self._driver_changes = f"{self._of(CHANGING, reason='driver')} == 1"
        self._serves = f"{self._of(GROUP_UP)} == 1"

    def records(self) -> dict[str, str]:
        by_group = f"by ({STACK_LABEL}, group, model, host, kv_role)"
        brief, driver = (self._of(metrics.PLANNED, reason=one) for one in ("change|drain|takeover", "driver"))
        engine = self._of("up", kind=ENGINE)
        return {
            # A supervisor from before an upgrade has no metrics until its next restart. A head that `up` has
            # moved is known to the routers at once, and to Prometheus only when all groups have changed.
            GROUP_UP: f"max {by_group} ({self._of(metrics.SERVING)}) "
            f"or group {by_group} ({engine} and on (group) {self._at_routers('UP')}) "
            f"or max {by_group} ({engine})",
            # A stopped group's hosts may be switched off, so the last word of each is carried forward.
            STOPPED: f"max {_BY_NODE} ({self._of(metrics.PLANNED, reason='stop|pause')}) "
            f"or (last_over_time({self._of(STOPPED)}[1d]) "
            f"and on (group, host) {self._of('up', kind=SUPERVISOR)})",
            # A supervisor is away while its container is changed, and while its host reboots for a driver.
            CHANGING: f"max by ({STACK_LABEL}, group, model, host, reason) "
            f"(last_over_time({brief}[2m]) or last_over_time({driver}[30m]))",
        }

    def of_service(self) -> Iterator[_Alert]:
        up, diagnose = self._of(GROUP_UP), self._run(f"diagnose --group {_GROUP}")
        # A decode group answers without a prefill group, but not the other way round.
        answers = self._of(GROUP_UP, kv_role="|decode")
        yield _Alert(
            "ModelDown",
            "critical",
            f"{answers} == 0 {self._unplanned} unless on (model) {answers} == 1",
            f"No replica of {_MODEL} serves. The group {_GROUP}, with its head on {_HOST}, is down.",
            f"Run {diagnose}.",
        )
        yield _Alert(
            "ReplicaLost",
            "warning",
            f"{up} == 0 and on (model) count by (model) ({up}) > 1 {self._unplanned}",
            f"{_MODEL} has lost the group {_GROUP}, with its head on {_HOST}.",
            f"Run {diagnose}.",
        )
        gave_up = f"({self._of(metrics.GROUP_PHASE, phase='down')} == 1 {self._unplanned})"
        where = "{{ with $labels.member }} on {{ . }}{{ end }}"
        why = "{{ with $labels.cause }} Its last failure" + where + " looks like {{ . }}.{{ end }}"
        yield _Alert(
            "GroupGaveUp",
            "critical",
            f"{gave_up} * on (group) group_left (cause, member) sgn({self._of(metrics.LAST_FAILURE)}) "
            f"or on (group) {gave_up}",
            f"The group {_GROUP}, with its head on {_HOST}, has given up restarting.{why}",
            f"Run {diagnose}, mend the cause, and run {self._run(f'start --group {_GROUP}')}.",
        )
        yield _Alert(
            "RestartLoop",
            "warning",
            # `increase` is an estimate, and not a whole number.
            f"round(increase({self._of(metrics.RESTARTS)}[1h])) >= 3 {self._not_stopped}",
            f"The group {_GROUP}, with its head on {_HOST}, has restarted {{{{ $value }}}} times in an hour.",
            f"Run {diagnose}.",
        )
        yield _Alert(
            "RolledBack",
            "warning",
            f"{self._of(metrics.ROLLED_BACK)} == 1 {self._not_stopped}",
            f"A change of the group {_GROUP}, with its head on {_HOST}, failed and was rolled back.",
            f"Run {diagnose}. Then mend or undo the change, and run `pulumi up`.",
        )
        yield _Alert(
            "ChangeUnfinished",
            "warning",
            f"max {_BY_NODE} ({self._of(CHANGING)}) == 1 {self._not_stopped}",
            f"A change has kept the group {_GROUP} on {_HOST} from serving for hours.",
            f"Run {self._run(f'status --group {_GROUP}')}, and finish the change with `pulumi up`.",
            _STUCK_SECONDS,
        )

    def of_hosts(self) -> Iterator[_Alert]:
        silent, check = f"{self._of('up', kind=SUPERVISOR)} == 0", f"Run {self._run('check')}."
        unheard = f'label_replace({self._of(metrics.MEMBER_PRESENT)} == 0, "host", "$1", "member", "(.*)")'
        yield _Alert(
            "HostAbsent",
            "critical",
            f"max {_BY_NODE} ({silent} or {unheard}) unless on (group) {self._serves} {self._unplanned}",
            f"{_HOST} is absent from the group {_GROUP}.",
            f"See to the power and the network of {_HOST}, and run {self._run(f'status --group {_GROUP}')}.",
        )
        in_use = f"{self._not_stopped} unless on (host) {self._driver_changes}"
        yield _Alert(
            "CardUnhealthy",
            "critical",
            f"({self._of(metrics.CARD_HEALTHY)} == 0 or {self._of(metrics.CARDS_READABLE)} == 0) {in_use}",
            f"{_HOST}: {{{{ with $labels.card }}}}the card {{{{ . }}}} is broken or missing"
            "{{ else }}the cards do not answer{{ end }}.",
            check,
        )
        yield _Alert(
            "LinkDown",
            "critical",
            f"{self._of(metrics.LINK_UP)} == 0 {in_use}",
            f"{_HOST}: the link {{{{ $labels.link }}}} is down.",
            f"See to its cable and its switch port. {check}",
        )
        rate = self._of(metrics.LINK_RATE)
        yield _Alert(
            "LinkSlow",
            "warning",
            f"{rate} < max_over_time({rate}[7d:30m]) {in_use}",
            f"{_HOST}: the link {{{{ $labels.link }}}} runs at a lower rate than it did this week.",
            f"See to its cable and its switch port. {check}",
        )
        free = self._of(metrics.DISK_FREE)
        yield _Alert(
            "DiskFilling",
            "warning",
            f"min by ({STACK_LABEL}, host, disk) "
            f"(({free} < {self._of(metrics.DISK_SIZE)} / 10) < 50 * 2^30 {self._not_stopped})",
            f"{_HOST}: the {{{{ $labels.disk }}}} disk has {{{{ $value | humanize1024 }}}}B left.",
            f"Free some room on {_HOST}. {check}",
        )
        renewed = f"`pulumi up`{{{{ else }}}}{self._run(f'restart --group {_GROUP}')}"
        yield _Alert(
            "CertificateEnding",
            "warning",
            f"{self._of(metrics.CERTIFICATE_END)} < time() + {_CERTIFICATE_DAYS} * 86400 {self._not_stopped}",
            f"{_HOST}: the certificate of {{{{ with $labels.group }}}}the group {{{{ . }}}}{{{{ else }}}}"
            "the router{{ end }} ends at {{ $value | humanizeTimestamp }}.",
            f"Renew its files on {_HOST}, and run {{{{ if not $labels.group }}}}{renewed}{{{{ end }}}}.",
        )

    def of_load(self) -> Iterator[_Alert]:
        # During a rolling update the other replicas carry more, as was planned.
        steady = f"unless on (model) {self._of(CHANGING)} == 1 {self._not_stopped}"
        more = f"Run {self._run(f'status --group {_GROUP} --watch')}. Add a replica, or send fewer requests."
        used = of_any_version(
            "kv_cache_usage_perc", lambda name: f"max {_BY_NODE} (avg_over_time({self._of(name)}[5m]))"
        )
        growth = f"sum {_BY_NODE} (deriv({self._of('vllm:num_requests_waiting')}[5m]))"
        yield _Alert(
            "KvCacheFull",
            "warning",
            f"{used} > 0.9 and {growth} > 0 {steady}",
            f"The KV cache of the group {_GROUP}, with its head on {_HOST}, is full, and its queue grows.",
            more,
        )
        name = "vllm:time_to_first_token_seconds"
        buckets = f"sum by ({STACK_LABEL}, group, model, host, le) (rate({self._of(f'{name}_bucket')}[5m]))"
        yield _Alert(
            "SlowFirstTokens",
            "warning",
            # A few slow requests after a start are no trend.
            f"histogram_quantile(0.95, {buckets}) >= {self._watch.first_token} "
            f"and sum {_BY_NODE} (increase({self._of(f'{name}_count')}[5m])) >= 20 {steady}",
            f"In the group {_GROUP}, with its head on {_HOST}, one request in twenty waits "
            '{{ $value | printf "%.0f" }} s or more for its first token.',
            more,
            _LOAD_SECONDS,
        )

    def of_routers(self) -> Iterator[_Alert]:
        yield _Alert(
            "RouterDown",
            "critical",
            f"{self._of('up', kind=ROUTER, paused='')} == 0 unless on (host) {self._driver_changes}",
            f"The router on {_HOST} does not answer.",
            f"Run {self._run('logs --group router')}, and then `pulumi up`.",
        )
        yield _Alert(
            "GroupUnreachable",
            "warning",
            f"max by ({STACK_LABEL}, host, group) ({self._at_routers('DOWN')}) "
            f"and on (group) {self._serves} {self._unplanned}",
            f"The router on {_HOST} cannot reach the group {_GROUP}, which serves.",
            f"Open the group's port to {_HOST}, and run {self._run('status')}.",
        )
        yield _Alert(
            "SmgDown",
            "warning",
            f"max by ({STACK_LABEL}, host) "
            f"({self._of('haproxy_server_status', server=SMG_SERVER, state='DOWN')}) == 1",
            f"smg on {_HOST} does not answer, so the decode groups also read the prompts.",
            f"Run {self._run('logs --group router')}, and then `pulumi up`.",
        )

    def of_itself(self) -> Iterator[_Alert]:
        silent = f"{self._of('up', kind=f'{SUPERVISOR}|{ENGINE}')} == 0"
        yield _Alert(
            "MetricsMissing",
            "warning",
            # Any group's change excuses it, since the `up` that is under way may have moved this one's ports.
            f"{silent} and on (group) {self._serves} {self._not_stopped} "
            f"unless on () {self._of(CHANGING)} == 1",
            f"The group {_GROUP} serves, but its {{{{ $labels.kind }}}} on {_HOST} gives no metrics.",
            "Let Prometheus reach {{ $labels.instance }}. "
            f"If the group has run since an upgrade, run {self._run(f'restart --group {_GROUP}')}.",
        )
        failed = self._of("alertmanager_notifications_failed_total", kind=ALERTMANAGER)
        yield _Alert(
            "AlertsNotSent",
            "warning",
            f"sum by ({STACK_LABEL}, host, integration) (increase({failed}[15m])) > 0",
            f"Alertmanager on {_HOST} cannot send alerts by {{{{ $labels.integration }}}}.",
            f"Run {self._run('logs --group monitoring')}, and correct monitoring.alerts.",
        )

    def _at_routers(self, state: str) -> str:
        """HAProxy's name for a group is `server`."""
        found = f"{self._of('haproxy_server_status', state=state)} == 1"
        return f'label_replace({found}, "group", "$1", "server", "(.*)")'

    def _of(self, metric: metrics.Metric | str, **patterns: str) -> str:
        """This cluster's series."""
        matchers = [f'{STACK_LABEL}="{self._watch.cluster}"']
        matchers += [f'{label}{"=~" if "|" in one else "="}"{one}"' for label, one in patterns.items()]
        return f"{metric if isinstance(metric, str) else metric.name}{{{', '.join(matchers)}}}"

    def _run(self, command: str) -> str:
        # A cluster's name is the user's text, and this is a template.
        options = shlex.join(self._watch.options).replace("{{", '{{ "{{" }}')
        return f"`vllm-cluster {command} {options}`"
