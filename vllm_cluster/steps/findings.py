"""Findings of checks, and what a stack's waivers make of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ..agent.checks import waivers
from ..contract.findings import Finding
from ..remote import HostError
from .output import warn

_MENDED_ONCE = ("image", "model-path", "model-source", "platform")


def from_agents(by_host: Mapping[str, Iterable[Finding]]) -> list[Finding]:
    return [replace(found, host=host) for host, findings in by_host.items() for found in findings]


def with_waivers(findings: Iterable[Finding], waive: Sequence[str]) -> list[Finding]:
    return [
        replace(found, level="waived") if found.check in waivers.ids_on(found.host, waive) else found
        for found in findings
    ]


def enforce(findings: Iterable[Finding], waive: Sequence[str], outcome: str = "Nothing was changed.") -> None:
    """Pass the warnings on, and refuse with every error at once."""
    judged = with_waivers(findings, waive)
    for found in judged:
        if found.level == "warning":
            warn(str(found))
    errors = by_cause(found for found in judged if found.level == "error")
    if any(found.check != "ssh" for found in errors):
        outcome += " To go on despite a finding, add its [id] to checks.waive."
    if errors:
        raise HostError("\n".join([*map(str, errors), outcome]))


def by_cause(findings: Iterable[Finding]) -> list[Finding]:
    """For printing: what is mended once for all hosts gets one line, which names them."""
    hosts: dict[Finding, dict[str, None]] = {}
    for found in findings:
        cause = replace(found, host="") if found.check in _MENDED_ONCE else found
        hosts.setdefault(cause, {})[found.host] = None
    return [replace(cause, host=", ".join(names)) for cause, names in hosts.items()]


def lost(failures: Mapping[str, HostError]) -> list[Finding]:
    return [Finding("ssh", str(why).removeprefix(f"{name}: "), host=name) for name, why in failures.items()]
