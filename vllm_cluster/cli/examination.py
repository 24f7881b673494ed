"""Runs the checks of groups and routers, and puts their results together by host."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from ..agent.checks.catalog import ROUTER, ids_for
from ..contract.checks import Host
from ..contract.findings import Finding
from ..contract.known_faults import Request
from ..plan import Plan, StackPlan, router
from ..plan.requests.checks import request
from ..plan.requests.known_faults import request as known_faults_request
from ..plan.sharing import by_weights
from ..remote import Fleet, Session
from ..steps import known_faults, router_checks
from ..steps.checks import examine
from ..steps.findings import with_waivers
from ..steps.output import progress
from . import tied_ranks
from .common import reach
from .groups import side_by_side

OUTCOMES = ("error", "warning", "waived", "skipped", "ok")
"""The worst first."""


@dataclass(frozen=True)
class Result:
    findings: list[Finding]
    outcomes: dict[str, dict[str, str]]
    """By host and check. A check that cannot be judged before `up` is left out."""


def examine_groups(stack: StackPlan, plans: list[Plan]) -> Result:
    # The checks listen on ports for a moment, so groups that share a host take turns.
    turns = {host.name: threading.Lock() for host in stack.spec.hosts}

    def in_turn(plan: Plan) -> Result:
        with ExitStack() as held:
            for name in sorted(node.name for node in plan.nodes):
                held.enter_context(turns[name])
            return _examine(stack, plan)

    results = dict(zip((plan.group for plan in plans), side_by_side(in_turn, plans), strict=True))
    return merged(replace(one, findings=list(_named(name, results))) for name, one in results.items())


def examine_routers(stack: StackPlan) -> Result:
    asked = router.prepare_request(stack)
    with closing(Fleet(Session(host, progress) for host in asked.hosts)) as fleet:
        findings = router_checks.examine(asked, fleet)
    lost = {found.host for found in findings if found.check == "ssh"}
    # `up` goes on without the routers on a paused group's hosts, as long as another answers.
    spared = set(filter(stack.may_be_down, lost)) if len(lost) < len(asked.hosts) else set()
    findings = [replace(one, level="warning") if one.host in spared else one for one in findings]
    unused = {"router-tls": not asked.settings.tls, "router-address": not asked.settings.shared}
    ids = [one for one in ROUTER if not unused.get(one)]
    return result_of(findings, ids, {host.name: ids if host.name in lost else [] for host in asked.hosts})


def merged(results: Iterable[Result]) -> Result:
    findings: dict[Finding, None] = {}
    outcomes: dict[str, dict[str, str]] = {}
    for result in results:
        findings |= dict.fromkeys(result.findings)
        for host, own in result.outcomes.items():
            known = outcomes.setdefault(host, {})
            known |= {check: _worst({outcome, known.get(check, "ok")}) for check, outcome in own.items()}
    return Result(list(findings), outcomes)


def result_of(findings: list[Finding], ids: list[str], skipped: dict[str, list[str]]) -> Result:
    """`skipped` has every host."""

    def outcome(host: str, check: str) -> str:
        levels = {found.level for found in findings if (found.host, found.check) == (host, check)}
        return _worst(levels | {"skipped" if check in skipped[host] else "ok"})

    return Result(findings, {host: {check: outcome(host, check) for check in ids} for host in skipped})


def _examine(stack: StackPlan, plan: Plan) -> Result:
    asked = request(plan)
    with closing(Fleet(Session(host, progress) for host in asked.hosts)) as fleet:
        findings, skipped = examine(asked, fleet, first=True)
        lost = {found.host for found in findings if found.check == "ssh"}
        early = _ahead_of_up(stack, plan, Fleet(host for host in fleet if host.name not in lost))
    findings += with_waivers((one for found in early.values() for one in found or []), asked.waive)
    known = ids_for(plan.spec.platform, asked.hosts[0].spans_hosts)
    ids = [one for one in known if early.get(one, []) is not None]
    return result_of(findings, ids, skipped)


def _ahead_of_up(stack: StackPlan, plan: Plan, fleet: Fleet[Host]) -> dict[str, list[Finding] | None]:
    """None for what cannot be known yet. The weights may come from any group that has the same model."""
    own, names = known_faults_request(plan), {node.name for node in plan.nodes}
    sharing = next(plans for plans in by_weights(stack.active) if plan in plans)
    weights = {node.name: node.weights for other in (*sharing, plan) for node in other.nodes}
    wide = _with_sources(own, list(map(known_faults_request, sharing)))
    early = {
        known_faults.MODEL_PATH: known_faults.of_model_path(wide, fleet),
        known_faults.FLAG: known_faults.of_flags(own, fleet),
        tied_ranks.CHECK: tied_ranks.check(plan, weights, fleet),
    }
    others = {host.name: host for other in sharing for host in request(other).hosts if host.name not in names}
    if others and None in (early[known_faults.MODEL_PATH], early[tied_ranks.CHECK]):
        with reach(list(others.values())) as (more, _):
            fleet = Fleet([*fleet, *more])
            early[known_faults.MODEL_PATH] = known_faults.of_model_path(wide, fleet)
            early[tied_ranks.CHECK] = tied_ranks.check(plan, weights, fleet)
    return early


def _with_sources(own: Request, sharing: list[Request]) -> Request:
    decisive = [one for one in sharing if one.from_host] or sharing
    adapters = {
        adapter: {name: path for one in decisive for name, path in one.adapter_sources[adapter].items()}
        for adapter in own.adapter_sources
    }
    sources = {name: path for one in decisive for name, path in one.model_sources.items()}
    return replace(own, model_sources=sources, adapter_sources=adapters, from_host=decisive[0].from_host)


def _named(group: str, results: dict[str, Result]) -> Iterator[Finding]:
    """A finding names its group where the host has another, of which it is not true."""
    for found in results[group].findings:
        there = [one for one in results.values() if found.host in one.outcomes]
        is_the_hosts = all(found in one.findings for one in there)
        yield found if is_the_hosts else replace(found, message=f"in the group {group}, {found.message}")


def _worst(outcomes: set[str]) -> str:
    return min(outcomes, key=OUTCOMES.index)
