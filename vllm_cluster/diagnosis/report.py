"""The result of a diagnosis, for people and for programs."""

from dataclasses import dataclass


def labelled(host: str, text: str) -> str:
    return f"{host}: {text}" if host else text


@dataclass(frozen=True)
class Finding:
    id: str
    cause: str
    fix: str
    evidence: str
    host: str


@dataclass(frozen=True)
class Diagnosis:
    findings: tuple[Finding, ...]  # the likeliest root cause first
    excerpt: str  # empty if the logs show no failure

    def to_json(self) -> dict[str, object]:
        findings = [
            {"id": f.id, "cause": f.cause, "fix": f.fix, "evidence": labelled(f.host, f.evidence)}
            for f in self.findings
        ]
        return {"findings": findings, "excerpt": self.excerpt}

    def render(self) -> str:
        if not self.excerpt:
            return "The logs show no failure."
        parts = [f"{labelled(f.host, f.cause)} [{f.id}]\n  Fix: {f.fix}" for f in self.findings]
        lines = "".join(f"\n  {line}" for line in self.excerpt.split("\n"))
        return "\n\n".join([*(parts or ["This is no known failure."]), f"The decisive lines:{lines}"])
