"""The running endpoint, as the operator's commands use it from the head's host."""

from __future__ import annotations

import json
import time
from concurrent.futures import ThreadPoolExecutor, wait

from ...contract.codec import to_json
from ...contract.launch import Launch
from ...contract.status import STAGED, Load, Message, Staged, Status, launch_of
from ..engine import keys, logs, pooling, prompts
from ..engine.api import Api, Busy, EngineError, total
from ..engine.vllm_versions import GENERATED_TOKENS, RUNNING, WAITING
from ..host.folder import Folder
from ..report import Refusal, progress
from . import control

_RECENT_LINES = 200
_LOOK_SECONDS = 1


def active(folder: Folder) -> Launch:
    launch = folder.load(launch_of(control.active(folder) or ""))
    if launch is None:
        raise Refusal("no revision is active here. Run `pulumi up` first.")
    return launch


def verify(folder: Folder) -> None:
    """A request may queue long behind other work. Whether a rank hangs is for the supervisor to judge."""
    api, patience = api_of(folder), (folder.load(STAGED) or Staged()).timeouts.start

    def ask(rank: int) -> None:
        try:
            api.verify(rank, patience)
        except Busy:
            progress(f"{api.name_of(rank)} is too busy to take a request")
        except EngineError as error:
            problem = f"{api.name_of(rank)} gave no {api.result}: {error}"
            raise Refusal(f"{problem}. See `vllm-cluster status`.") from None

    with ThreadPoolExecutor(api.ranks) as pool:
        asked = [pool.submit(ask, rank) for rank in range(api.ranks)]
        while wait(asked, _LOOK_SECONDS).not_done:
            if not (control.heard_status(folder) or Status()).serving:
                api.abandon()
        for answer in asked:
            answer.result()


def load(folder: Folder, seconds: float) -> Load | None:
    api = api_of(folder)
    try:
        before, started = api.metrics(), time.monotonic()
        time.sleep(seconds)
        after = api.metrics()
    except EngineError:
        return None
    generated = total(after, GENERATED_TOKENS) - total(before, GENERATED_TOKENS)
    rate = round(generated / (time.monotonic() - started), 1)
    return Load(int(total(after, RUNNING)), int(total(after, WAITING)), rate)


def logs_prompts_unasked(folder: Folder) -> bool:
    """An engine that an earlier agent started goes on doing so. The supervisor's own probes show it."""
    if _status(folder).node.vllm != "" or prompts.asked_for(active(folder).flags or {}):
        return False
    return any(map(prompts.quotes_request, logs.tail(folder, _RECENT_LINES).lines))


def chat(folder: Folder, messages: list[Message], max_tokens: int | None) -> None:
    """Sends each piece of the answer as progress, in JSON."""
    require_generation(folder, "chat")
    body = {"messages": to_json(messages), **({"max_tokens": max_tokens} if max_tokens else {})}
    try:
        for event in api_of(folder).stream("/v1/chat/completions", body, {}, timeout=600):
            for choice in event.get("choices", []):
                progress(json.dumps(choice.get("delta", {})))
    except EngineError as error:
        raise Refusal(f"the endpoint did not answer: {error}. See `vllm-cluster status`.") from None


def require_generation(folder: Folder, command: str) -> None:
    task = active(folder).model.task
    if task in pooling.PROBES:
        raise Refusal(
            f"`vllm-cluster {command}` needs a model that generates text, and this one's model.task is "
            f"{task}. Send your requests to {pooling.PROBES[task].path}."
        )


def api_of(folder: Folder) -> Api:
    launch = active(folder)
    key = keys.current(folder) if launch.api_key else None
    return Api(launch.flags or {}, key, _status(folder).node.vllm or None, model=launch.model)


def _status(folder: Folder) -> Status:
    return control.status(folder) or Status()
