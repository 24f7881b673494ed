"""What the image's own vLLM says of a stack. It is asked in the preflight, or after a first start."""

from collections.abc import Iterator
from dataclasses import replace

from ..agent.preflight import image, unchecked
from ..contract.findings import Finding
from ..contract.launch import Flags
from ..contract.preflight import Host, ImageReport, ModelFolder, Request
from ..contract.target import Target
from ..fit import engine
from ..remote import Session


def ask(head: Session[Target], hosts: list[Host]) -> ImageReport:
    """All hosts have the same image, so one answers for all."""
    return head.call(image.examine, hosts[0].container, hosts[0].env, flags_by_host(hosts))


def flags_by_host(hosts: list[Host]) -> dict[str, Flags]:
    return {host.name: host.flags for host in hosts if host.flags is not None}


def flag_findings(report: ImageReport) -> Iterator[Finding]:
    if report.facts:
        for name, faults in report.refused.items():
            yield from (Finding("flag", f"vLLM {report.facts.vllm}: {fault}", host=name) for fault in faults)


def of_image(request: Request, report: ImageReport, model: ModelFolder) -> Iterator[Finding]:
    head, facts = request.hosts[0], report.facts
    flags = head.flags or {}
    if report.trouble:
        yield Finding("image-probe", unchecked.warning(report.trouble), "warning", head.name)
    yield from flag_findings(report)
    if facts:
        found = [
            *(engine.ray_findings(facts, len(request.hosts)) if request.ray else []),
            *engine.feature_findings(facts, flags),
            *engine.tool_parser_findings(facts, flags),
            *engine.architecture_findings(facts, model.config or {}, flags),
            *engine.tokenizer_findings(facts, model.tokenizer_class, flags),
        ]
        yield from (replace(one, host=head.name) for one in found)


def once_each(findings: list[Finding]) -> list[Finding]:
    """A fault of the stack itself is the same on every host, and is told for the first."""
    first = {(found.check, found.message): found for found in reversed(findings)}
    shared = ("flag", "memory", "patch")
    return [
        found for found in findings if found.check not in shared or first[found.check, found.message] is found
    ]
