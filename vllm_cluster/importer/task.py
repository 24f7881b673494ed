"""What a served model does, as far as its flags and its name show."""

import re

from ..agent.engine.tasks import CLASSIFY, POOLING, recognise
from ..contract.launch import Flags
from .notes import Notes

_BY_NAME = {"rerank": r"rerank", "embed": r"embed|\b(bge|gte|e5)-"}
_SCORES = ("reward", "token_classify")


def task_of(flags: Flags, model: str) -> str:
    """A value of model.task, CLASSIFY or POOLING."""
    found = recognise({}, False, {name: value for name, value in flags.items() if isinstance(value, str)})
    if found and found.task not in (CLASSIFY, POOLING):
        return found.task
    name = model.rstrip("/").rpartition("/")[2].lower()
    if flags.get("task") in _SCORES or flags.get("convert") in _SCORES or re.search(r"-p?rm-|reward", name):
        return CLASSIFY
    by_name = next((task for task, pattern in _BY_NAME.items() if re.search(pattern, name)), None)
    return by_name or (found.task if found else "generate")


def task_for(flags: Flags, model: str, notes: Notes) -> str | None:
    task = task_of(flags, model)
    if task == CLASSIFY:
        notes.ask(
            "This model classifies or gives rewards. A stack serves those that generate, embed or rerank."
        )
    elif task == POOLING:
        notes.add("check", "the model pools, and is taken to embed. If it reranks, change model.task")
        return "embed"
    elif task != task_of(flags, ""):
        notes.add("check", f"model.task is {task}, by the model's name")
    return None if task in ("generate", CLASSIFY) else task
