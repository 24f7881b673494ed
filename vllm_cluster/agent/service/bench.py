"""One level of load on the running endpoint."""

from __future__ import annotations

import os
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Dict

from ...contract import files
from ...contract.container import Container
from ...contract.status import Speed, Workload
from ..engine.api import Api, EngineError
from ..host.folder import Folder
from ..host.hangup import on_hangup
from ..host.shell import TIMED_OUT, Result, run
from ..report import Refusal, progress
from . import endpoint

_SECONDS = 3600
VllmFigures = Dict[str, Any]


def measure(folder: Folder, container: Container, load: Workload) -> Speed:
    endpoint.require_generation(folder, "bench")
    api = endpoint.api_of(folder)
    if not api.healthy():
        raise Refusal("the endpoint is not serving. See `vllm-cluster status`.")
    progress(f"{load.requests} requests, {load.concurrency} at a time")
    # Our end closes every request, and the lifeline of vLLM's benchmark.
    with on_hangup(lambda: os._exit(1)):
        return _with_vllm(folder, container, api, load) or _by_ourselves(api, load)


def _with_vllm(folder: Folder, container: Container, api: Api, load: Workload) -> Speed | None:
    launch = endpoint.active(folder)
    result = files.File(f"{files.CACHE}/bench-{os.getpid()}.json", VllmFigures)
    agent = container.command[:-1]
    options = {
        "base-url": api.origin,
        "model": api.model,
        "tokenizer": launch.model.served_path,
        "dataset-name": "random",
        "random-input-len": load.input_tokens,
        "random-output-len": load.output_tokens,
        "num-prompts": load.requests,
        "max-concurrency": load.concurrency,
        # The same prompts again would come from the prefix cache.
        "seed": random.randrange(2**31),
        "result-dir": os.path.dirname(agent[-1]),
        "result-filename": result.name,
    }
    argv = ["vllm", "bench", "serve", "--ignore-eos", "--save-result"]
    argv += ["--trust-remote-code"] if (launch.flags or {}).get("trust-remote-code") else []
    argv += [f"--{name}={value}" for name, value in options.items()]
    done = _in_container(container.name, [*container.entrypoint, *agent, "exec", *agent, "attend", *argv])
    figures = folder.load(result) or {}
    folder.remove(result.name)
    if figures.get("completed") != load.requests:
        progress(
            f"vLLM's benchmark did not work here ({done.text.splitlines()[-1:]}), so a plain one is used"
        )
        return None
    return Speed("vllm bench serve", figures["median_ttft_ms"], figures["output_throughput"])


def _in_container(name: str, argv: list[str]) -> Result:
    """The end of `docker exec` does not end its command, but does close that command's stdin."""
    lifeline, held = os.pipe()
    try:
        done = run(["docker", "exec", "--interactive", name, *argv], _SECONDS, lifeline)
    finally:
        os.close(lifeline)
        os.close(held)
    if done.status == TIMED_OUT:
        raise Refusal(f"the benchmark was stopped after {_SECONDS} s. Try fewer tokens or requests.")
    return done


def _by_ourselves(api: Api, load: Workload) -> Speed:
    def request(_: int) -> tuple[float, int]:
        # Single digits are one token each, or two with their space.
        prompt = " ".join(random.choices("0123456789", k=max(1, load.input_tokens // 2)))
        body = {"prompt": prompt, "max_tokens": load.output_tokens, "ignore_eos": True}
        sent = time.monotonic()
        events = [(time.monotonic(), event) for event in api.stream("/v1/completions", body, {}, _SECONDS)]
        return events[0][0] - sent, events[-1][1]["usage"]["completion_tokens"]

    began = time.monotonic()
    try:
        with ThreadPoolExecutor(load.concurrency) as pool:
            waits, tokens = zip(*pool.map(request, range(load.requests)))
    except EngineError as error:
        raise Refusal(f"a request failed: {error}. Try fewer tokens, or see `vllm-cluster status`.") from None
    return Speed("vllm-cluster", statistics.median(waits) * 1000, sum(tokens) / (time.monotonic() - began))
