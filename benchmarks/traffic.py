"""What clients saw while something happened to the service."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import mean

from lab import LabError
from lab.configs import Json

from .figures import Figure

STREAMING_CLIENTS = 4
STREAMS = "each streams answers of 3 s or more throughout"
_CLIENTS = (
    f"one client asks for a token ten times a second, and of {STREAMING_CLIENTS} more {STREAMS}, "
    "and asks again 0.3 s after a failure"
)


@dataclass
class Traffic:
    """Times are by `time.monotonic`."""

    answers: list[tuple[float, bool]] = field(default_factory=list)
    """One short request after another: when it ended, and whether it was answered."""
    streams: list[Json] = field(default_factory=list)
    """The outcomes of `lab.streams`."""

    @property
    def failed(self) -> int:
        """Requests of either kind that got no answer at all."""
        refused = sum(stream["kind"] not in ("whole", "cut") for stream in self.streams)
        return refused + sum(not answered for _, answered in self.answers)

    @property
    def cut(self) -> int:
        return sum(stream["kind"] == "cut" for stream in self.streams)

    @property
    def outage(self) -> float:
        """The longest gap between answers to new requests, which includes a drain."""
        began, ended = self._gap()
        return ended - began

    @property
    def outage_after_drain(self) -> float:
        """The part of it after the last stream that ran to its end."""
        began, ended = self._gap()
        ends = [float(stream["ended"]) for stream in self.streams if stream["kind"] == "whole"]
        return ended - max([began, *(end for end in ends if end < ended)])

    @property
    def resumed(self) -> float:
        """When the first answer came after the last lost request."""
        self._require_service_at_both_ends()
        after_losses = [when for (_, answered), (when, _) in pairwise(self.answers) if not answered]
        if not after_losses:
            raise LabError("No request was lost, so the client saw no outage.")
        return after_losses[-1]

    def _gap(self) -> tuple[float, float]:
        self._require_service_at_both_ends()
        times = [when for when, answered in self.answers if answered]
        return max(pairwise(times), key=lambda pair: pair[1] - pair[0])

    def _require_service_at_both_ends(self) -> None:
        if len(self.answers) < 2 or not (self.answers[0][1] and self.answers[-1][1]):
            raise LabError("The client's first or last request was lost, so the outage has no known length.")


def losses(
    name: str, ours: Sequence[Traffic], theirs: Sequence[Traffic], method: str, may_cut: bool = True
) -> list[Figure]:
    """The failed requests and the cut streams that belong beside a downtime. `theirs` may be empty."""

    def figure(title: str, count: str, must_be_none: bool) -> Figure:
        own, other = (
            round(mean(getattr(one, count) for one in runs), 2) if runs else None for runs in (ours, theirs)
        )
        target, met = ("at most 0 requests", own == 0) if must_be_none else ("none", None)
        how = f"{_CLIENTS}; mean of {len(ours)}; {method}"
        return Figure(f"{name}: {title}", own, other, target, met, "requests", how)

    return [figure("failed requests", "failed", False), figure("cut streams", "cut", not may_cut)]
