"""What would stop `up` halfway, and can be told at once: for `preview` and `check`. It changes nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..agent.checks import drivers
from ..agent.driver import change
from ..agent.preflight import image
from ..agent.weights import inspect
from ..contract.findings import Finding
from ..contract.known_faults import Request
from ..contract.service import HostObservation
from ..fit import engine
from ..remote import Fleet, Session
from ..remote.session import T
from .driver_packages import local_faults
from .findings import enforce, from_agents, with_waivers
from .image_findings import flag_findings, flags_by_host, once_each

FLAG = "flag"
MODEL_PATH = "model-path"
DRIVER_PACKAGE = "driver-package"
_FLAG_KEYS = ("serve.args", "serve.parallel.data", "serve.parallel.backend")


def in_preview(request: Request, fleet: Fleet[T], seen: Mapping[str, HostObservation]) -> list[Finding]:
    """The errors. Hosts are asked only about what differs, so an unchanged preview asks nothing."""
    answered = Fleet(host for host in fleet if host.name in seen)
    found: list[Finding] = []
    if any(one.staged != request.revision for one in seen.values()):
        found += of_flags(request, answered) or []
    sources = set(request.model_sources).union(*request.adapter_sources.values())
    if all(name in seen and seen[name].drift.get("weights") for name in sources):
        found += of_model_path(request, answered) or []
    changing = Fleet(host for host in answered if seen[host.name].drift.get("driver"))
    mistaken = with_waivers(_of_platform(request, changing), request.waive)
    found += [one for one in mistaken if one.level == "error"] or _of_packages(request, changing)
    return [one for one in with_waivers(found, request.waive) if one.level == "error"]


def lacks_supplies(request: Request, fleet: Fleet[T], seen: Mapping[str, HostObservation]) -> bool:
    """Whether a step after the checks has to find Docker, the image or the model somewhere else."""
    if any(one.docker_error for one in seen.values()) or all(one.drift.get("image") for one in seen.values()):
        return True
    paths = {host.name: host.weights for host in request.hosts}
    problems, _ = fleet.attempt(lambda host: host.call(inspect.problems, paths[host.name]))
    return any(problems.values()) or bool(request.adapter_sources)


def refuse(faults: Sequence[Finding]) -> None:
    enforce(faults, [], "`pulumi up` would fail. Nothing was changed.")


def of_flags(request: Request, fleet: Fleet[T]) -> list[Finding] | None:
    """None unless a host has the image's options, from an earlier preflight."""
    head, flag_sets = request.hosts[0], flags_by_host(request.hosts)
    known, _ = fleet.attempt(lambda host: host.call(image.recall, head.container, head.env, flag_sets))
    present = [one for one in known.values() if one]
    # If the tag names several images, only `up` decides between them.
    if len({one.identity for one in present}) > 1:
        return None
    report = next((one.report for one in present if one.report.facts), None)
    if report is None or report.facts is None:
        return None
    of_parser = from_agents({head.name: engine.tool_parser_findings(report.facts, head.flags or {})})
    found = once_each([*flag_findings(report), *(one for one in of_parser if one.check == FLAG)])
    return [replace(one, keys=_FLAG_KEYS) for one in found]


def of_model_path(request: Request, fleet: Fleet[T]) -> list[Finding] | None:
    """None if the model can be downloaded, or if a host that may have it does not answer."""
    judged = [_of_copies(request, fleet, request.model_sources)]
    judged += [_of_copies(request, fleet, paths, name) for name, paths in request.adapter_sources.items()]
    found = [one for findings in judged for one in findings or []]
    return found if found or None not in judged else None


def _of_copies(
    request: Request, fleet: Fleet[T], paths: dict[str, str], adapter: str = ""
) -> list[Finding] | None:
    if not paths:
        return None
    judge = inspect.adapter_problems if adapter else inspect.problems
    asked = Fleet(host for host in fleet if host.name in paths)
    problems, _ = asked.attempt(lambda host: host.call(judge, paths[host.name]))
    if not all(problems.values()):
        return []
    if len(problems) < len(paths):
        return None
    whose = "model.fromHost names this host, which lacks" if request.from_host else "No host has"
    what, key = ("adapter", f"model.adapters.{adapter}") if adapter else ("model", "model")
    keys = ["model.fromHost", "hosts[].modelPath", f"{key}.path", f"{key}.source"]

    def advice(host: str) -> str:
        path = "hosts[].modelPath" if host in request.own_paths and not adapter else f"{key}.path"
        return f"{whose} the whole {what}. Mend one copy, correct {path}, or set {key}.source."

    return [
        Finding(MODEL_PATH, f"{found[0]}. {advice(name)}", host=name, keys=keys)
        for name, found in problems.items()
    ]


def _of_platform(request: Request, fleet: Fleet[T]) -> list[Finding]:
    return from_agents(fleet.attempt(lambda host: host.call(drivers.check_platform, request.platform))[0])


def _of_packages(request: Request, fleet: Fleet[T]) -> list[Finding]:
    def examine(host: Session[T]) -> list[Finding]:
        if (wanted := request.drivers.get(host.name)) is None:
            return []
        pending = host.call(change.review, wanted)
        here = local_faults(wanted.driver.packages, pending.uploads)
        there = [found for found in pending.findings if found.check == DRIVER_PACKAGE]
        return there + [Finding(DRIVER_PACKAGE, fault) for fault in here]

    return from_agents(fleet.attempt(examine)[0])
