"""`vllm-cluster chat`."""

import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

import typer

from ..agent.service import endpoint
from ..contract.status import Message
from .common import ClusterOption, JsonOption, StackOption, load_plan, notes, print_json
from .groups import GroupOption, generating
from .service import find_service


def chat(
    message: Annotated[str | None, typer.Argument(help="One question. Without it, a conversation.")] = None,
    stack: StackOption = None,
    cluster: ClusterOption = None,
    group: GroupOption = None,
    max_tokens: Annotated[int | None, typer.Option(min=1, help="The longest answer.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Talk to the model. It goes over SSH, so it needs neither the API key nor a route to the endpoint.

    Example: vllm-cluster chat --stack lab "What is the capital of France?"
    """
    plan = generating(load_plan(stack, cluster), group)
    pieces: list[str] = []

    def show(line: str) -> None:
        delta = json.loads(line.partition(": ")[2])
        pieces.append(delta.get("content") or "")
        if not as_json:
            notes.print(delta.get("reasoning") or delta.get("reasoning_content") or "", end="", style="dim")
            print(pieces[-1], end="", flush=True)

    messages = []
    with find_service(plan, stack, show) as service:
        head = service.head()
        for question in [message] if message else _questions():
            pieces.clear()
            messages.append(Message("user", question))
            head.call(endpoint.chat, messages, max_tokens)
            messages.append(Message("assistant", "".join(pieces)))
            if as_json:
                print_json(messages[-1])
            else:
                print()


def _questions() -> Iterator[str]:
    with suppress(EOFError):
        while True:
            if question := input("> " if sys.stdin.isatty() else "").strip():
                yield question
