"""A stack in a lab, with the stopwatches that the benchmarks share."""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from lab.configs import Json, emulated_config
from lab.deployment import Deployment, deployed
from lab.streams import streaming

from .traffic import STREAMING_CLIENTS, Traffic

STACK = "bench"
_CLIENT = Path(__file__).with_name("client.py")

QUICK_START = "the engine is emulated and starts in 2 s, where a large model takes minutes"
PACE = {"LAB_START_SECONDS": 2, "LAB_TOKEN_SECONDS": 0.05}
"""The emulated engine's variables, for `QUICK_START` and `STREAMS` to be true."""
_STREAM_TOKENS = 60
_SILENCE_SECONDS = 10


def paced_config() -> Json:
    """Two hosts whose answers take long enough for `Rig.traffic`."""
    config = emulated_config()
    config["serve"]["env"] |= PACE
    return config


def timed(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return time.monotonic() - began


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
        """Short requests and long streams. A short one that takes longer counts as lost."""
        traffic = Traffic()
        pipes: Json = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        client = self.lab.popen(self.client("traffic", milliseconds), **pipes)
        with self.streams(STREAMING_CLIENTS) as traffic.streams:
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
