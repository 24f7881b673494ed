"""A stack in a lab, with the stopwatches that the benchmarks share."""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from lab import LabError
from lab.configs import Json
from lab.deployment import Deployment, deployed
from lab.streams import streaming

STACK = "bench"
_CLIENT = Path(__file__).with_name("client.py")

QUICK_START = "the engine is emulated and starts in 2 s, where a large model takes minutes"
PACE = {"LAB_START_SECONDS": 2, "LAB_TOKEN_SECONDS": 0.05}
"""The emulated engine's variables, for `QUICK_START` and `STREAMS` to be true."""
STREAMS = "each streams answers of 3 s or more throughout"
_STREAM_TOKENS = 60
_SILENCE_SECONDS = 10


def timed(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return time.monotonic() - began


@dataclass
class Traffic:
    """One request after another, each recorded with the time at which it ended."""

    answers: list[tuple[float, bool]] = field(default_factory=list)

    @property
    def lost(self) -> int:
        return sum(not answered for _, answered in self.answers)

    @property
    def outage(self) -> float:
        """The longest gap between answers."""
        self._require_service_at_both_ends()
        times = [when for when, answered in self.answers if answered]
        return max(later - earlier for earlier, later in pairwise(times))

    @property
    def resumed(self) -> float:
        """When the first answer came after the last lost request, by `time.monotonic`."""
        self._require_service_at_both_ends()
        after_losses = [when for (_, answered), (when, _) in pairwise(self.answers) if not answered]
        if not after_losses:
            raise LabError("No request was lost, so the client saw no outage.")
        return after_losses[-1]

    def _require_service_at_both_ends(self) -> None:
        if len(self.answers) < 2 or not (self.answers[0][1] and self.answers[-1][1]):
            raise LabError("The client's first or last request was lost, so the outage has no known length.")


class Rig(Deployment):
    def client(self, verb: str, *arguments: object, url: str = "", beside: str = "") -> list[str]:
        urls = ",".join(filter(None, [url or self.stack_plan.url, beside]))
        return [
            "python",
            "-S",
            str(_CLIENT),
            verb,
            urls,
            self.plan.spec.model.served_name,
            *map(str, arguments),
        ]

    def until_answer(self) -> float:
        return timed(lambda: self.lab.run(self.client("wait"), check=True, timeout=900))

    def streams(self, clients: int) -> AbstractContextManager[list[Json]]:
        return streaming(self, clients, _STREAM_TOKENS, _SILENCE_SECONDS, finish=True)

    @contextmanager
    def traffic(self, milliseconds: int = 3000) -> Iterator[Traffic]:
        """A request that takes longer counts as lost."""
        traffic = Traffic()
        pipes: Json = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        client = self.lab.popen(self.client("traffic", milliseconds), **pipes)
        time.sleep(1)
        yield traffic
        time.sleep(1)
        traffic.answers = json.loads(client.communicate()[0])


@contextmanager
def rig(config: Json, **options: Any) -> Iterator[Rig]:
    with (
        tempfile.TemporaryDirectory(prefix="bench-") as folder,
        deployed(Rig, config, Path(folder), STACK, **options) as cluster,
    ):
        yield cluster
