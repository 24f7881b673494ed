"""What the checks found, put together by host."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..contract.findings import Finding

OUTCOMES = ("error", "warning", "waived", "skipped", "ok")
"""The worst first."""


@dataclass(frozen=True)
class Result:
    findings: list[Finding]
    outcomes: dict[str, dict[str, str]]
    """By host and check. A check that cannot be judged before `up` is left out."""

    @property
    def errors(self) -> list[Finding]:
        return [found for found in self.findings if found.level == "error"]


def merged(results: Iterable[Result]) -> Result:
    findings: dict[Finding, None] = {}
    outcomes: dict[str, dict[str, str]] = {}
    for result in results:
        findings |= dict.fromkeys(result.findings)
        for host, own in result.outcomes.items():
            known = outcomes.setdefault(host, {})
            known |= {check: _worst({outcome, known.get(check, "ok")}) for check, outcome in own.items()}
    return Result(list(findings), outcomes)


def result_of(findings: list[Finding], ids: Sequence[str], skipped: Mapping[str, Sequence[str]]) -> Result:
    """`skipped` has every host."""

    def outcome(host: str, check: str) -> str:
        levels = {found.level for found in findings if (found.host, found.check) == (host, check)}
        return _worst(levels | {"skipped" if check in skipped[host] else "ok"})

    return Result(findings, {host: {check: outcome(host, check) for check in ids} for host in skipped})


def _worst(outcomes: set[str]) -> str:
    return min(outcomes, key=OUTCOMES.index)
