"""Clients that stream without a pause, beside a lab's hosts."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lab import stream_client
from lab.configs import Json
from lab.deployment import Deployment, eventually


@contextmanager
def streaming(
    cluster: Deployment, clients: int = 8, tokens: int = 20, patience: float = 300, finish: bool = False
) -> Iterator[list[Json]]:
    """Yields a list, which afterwards holds the outcome of each request that ended.

    Its `kind` is "whole", "cut", "unreachable" or an HTTP status. A client gives up after `patience` seconds
    of silence. With `finish`, the last requests run to their end, so that one that hangs is counted too.
    """
    outcomes: list[Json] = []
    with tempfile.NamedTemporaryFile(dir=cluster.lab.project.parent) as file:
        address, results = cluster.stack_plan.origin.partition("//")[2], Path(file.name)
        model = cluster.plan.spec.model.served_name
        given = stream_client.Clients(address, model, cluster.api_key, file.name, clients, tokens, patience)
        argv = ["python", "-IS", stream_client.__file__, json.dumps(given)]
        process = cluster.lab.popen(argv, stdin=subprocess.PIPE)
        try:
            eventually(lambda: "whole" in results.read_text(), 300, explain=results.read_text)
            yield outcomes
            if finish:
                process.communicate()
        finally:
            process.terminate()
            process.wait()
        outcomes += map(json.loads, results.read_text().splitlines())
