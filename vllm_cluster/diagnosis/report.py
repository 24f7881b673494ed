"""The result of a diagnosis, for people and for programs."""

from dataclasses import dataclass
from typing import NamedTuple

from .signatures import Cause


def labelled(host: str, text: str) -> str:
    return f"{host}: {text}" if host else text


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


class Candidate(NamedTuple):
    known: Cause
    holds: bool | None  # None while neither the log nor a fact decides
    seen: str  # on the hosts


@dataclass(frozen=True)
class Finding:
    id: str
    summary: str  # what the log alone proves
    advice: str  # whatever the cause
    evidence: str
    host: str
    candidates: tuple[Candidate, ...] = ()
    innermost: str = ""  # a sentence that quotes the reason inside a vendor's code

    @property
    def cause(self) -> str:
        listed = [f"({number}) {one.known.cause}" for number, one in self._open]
        return _joined(self._stated, self._heading, *listed, self.innermost)

    @property
    def fix(self) -> str:
        listed = [f"({number}) Check: {one.known.check} Fix: {one.known.fix}" for number, one in self._open]
        return _joined(self._sure_fix, *listed)

    def to_json(self) -> dict[str, object]:
        evidence = labelled(self.host, self.evidence)
        return {"id": self.id, "cause": self.cause, "fix": self.fix, "evidence": evidence}

    def render(self) -> str:
        rows = [self.innermost, self._sure_fix and f"{'Note' if self._open else 'Fix'}: {self._sure_fix}"]
        rows.append(self._heading)
        for number, (known, _, seen) in self._open:
            rows += [f"{number}. {known.cause}", seen and f"   Seen on {seen}"]
            rows += [f"   Check: {known.check}", f"   Fix: {known.fix}"]
        if not self._confirmed:
            ruled_out = [one for one in self.candidates if one.holds is False and one.seen]
            rows += [f"Ruled out: {one.known.cause} Seen on {one.seen}" for one in ruled_out]
        first = f"{labelled(self.host, self._stated)} [{self.id}]"
        return "\n  ".join([first, *filter(None, rows)])

    @property
    def _confirmed(self) -> list[Candidate]:
        return [one for one in self.candidates if one.holds]

    @property
    def _open(self) -> list[tuple[int, Candidate]]:
        """Numbered. None is left once a cause is confirmed."""
        undecided = [] if self._confirmed else [one for one in self.candidates if one.holds is None]
        return list(enumerate(undecided, 1))

    @property
    def _stated(self) -> str:
        proven = (_joined(one.known.cause, one.seen and f"Seen on {one.seen}") for one in self._confirmed)
        return _joined(self.summary, *proven)

    @property
    def _heading(self) -> str:
        if self._open:
            return "The cause is not certain. It may be:"
        return (
            "The hosts' facts rule out its known causes." if self.candidates and not self._confirmed else ""
        )

    @property
    def _sure_fix(self) -> str:
        return _joined(self.advice, *(one.known.fix for one in self._confirmed))


@dataclass(frozen=True)
class Diagnosis:
    findings: tuple[Finding, ...]  # the likeliest root cause first
    excerpt: str  # empty if the logs show no failure

    @property
    def wanted_facts(self) -> list[str]:
        """The names of those that could decide between the candidates."""
        return sorted({one.known.fact for found in self.findings for one in found.candidates} - {""})

    def to_json(self) -> dict[str, object]:
        return {"findings": [found.to_json() for found in self.findings], "excerpt": self.excerpt}

    def render(self) -> str:
        if not self.excerpt:
            return "The logs show no failure."
        parts = [found.render() for found in self.findings]
        lines = "".join(f"\n  {line}" for line in self.excerpt.split("\n"))
        return "\n\n".join([*(parts or ["This is no known failure."]), f"The decisive lines:{lines}"])
