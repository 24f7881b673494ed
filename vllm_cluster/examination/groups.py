"""The checks of one group: those of `up`, and what can be known ahead of its later steps."""

from collections.abc import Iterator
from dataclasses import replace

from ..agent.checks.catalog import ids_for
from ..contract.checks import Host
from ..contract.findings import Finding
from ..contract.known_faults import Request
from ..plan import Plan, StackPlan
from ..plan.requests.checks import request
from ..plan.requests.known_faults import request as known_faults_request
from ..plan.sharing import by_weights
from ..remote import Fleet
from ..steps import checks, known_faults
from ..steps.findings import with_waivers
from . import tied_ranks
from .fleets import answering, unopened
from .own_keys import with_own_keys
from .result import Result, result_of


def examine(stack: StackPlan, plan: Plan) -> Result:
    asked = request(plan)
    with unopened(asked.hosts) as fleet:
        findings, skipped = checks.examine(asked, fleet, first=True)
        lost = {found.host for found in findings if found.check == "ssh"}
        early = _ahead_of_up(stack, plan, Fleet(host for host in fleet if host.name not in lost))
    findings += with_waivers((one for found in early.values() for one in found or []), asked.waive)
    known = ids_for(plan.spec.platform, asked.hosts[0].spans_hosts)
    ids = [one for one in known if early.get(one, []) is not None]
    return result_of(with_own_keys(stack, plan, findings), ids, skipped)


def named(results: dict[str, Result]) -> list[Result]:
    """`results` are by group."""
    return [replace(one, findings=list(_named(group, results))) for group, one in results.items()]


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
        with answering(others.values()) as more:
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
    wide = replace(own, model_sources=sources, adapter_sources=adapters, from_host=decisive[0].from_host)
    return replace(wide, own_paths=[name for one in decisive for name in one.own_paths])


def _named(group: str, results: dict[str, Result]) -> Iterator[Finding]:
    """A finding names its group where the host has another, of which it is not true."""
    for found in results[group].findings:
        there = [one for one in results.values() if found.host in one.outcomes]
        is_the_hosts = all(found in one.findings for one in there)
        yield found if is_the_hosts else replace(found, message=f"in the group {group}, {found.message}")
