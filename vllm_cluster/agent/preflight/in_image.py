"""Runs in the image, by itself: describes its vLLM, and tries command lines on vLLM's own parser."""

from __future__ import annotations

import argparse
import contextlib
import gc
import importlib
import json
import os
import signal
import sys
from pathlib import Path
from typing import Any, Callable, NoReturn

_PARSER_HOMES = ("vllm.utils.argparse_utils", "vllm.utils")
_ARGUMENT_HOMES = ("vllm.entrypoints.launchers.cli_args", "vllm.entrypoints.openai.cli_args")
# An option whose type gives back each sample of a kind takes any value of that kind.
_SAMPLES: dict[str, list[Any]] = {
    "integer": [1, 70001],
    "number": [0.25, 70001.5],
    "text": ["any-text"],
    "map": [{"any_key": 1}],
}


def main() -> None:
    question = json.load(sys.stdin)
    # As a container's first process, this one would ignore a signal that has no handler.
    signal.signal(signal.SIGALRM, lambda *_: os._exit(124))
    signal.alarm(question["seconds"])
    # A checkout named vllm in the working directory would hide the installed package.
    sys.path[:] = [entry for entry in sys.path if entry]
    # vLLM's import makes little garbage, and looking for it takes a seventh of the time.
    gc.disable()
    errors: list[str] = []

    def attempt(work: Callable[[], Any]) -> Any:
        try:
            return work()
        except (Exception, SystemExit) as error:
            errors.append(f"{type(error).__name__}: {error}")
            return None

    parser = attempt(_serve_parser)
    answer = {"refusals": [_refusal(parser, words) for words in question["tries"]] if parser else None}
    if question["describe"]:
        answer["facts"] = {  # type: ignore[assignment]
            "vllm": attempt(lambda: str(_find(["vllm"], "__version__"))),
            "ray": _installed("ray"),
            "transformers": _installed("transformers"),
            "options": parser and attempt(lambda: _options(parser)),
            "architectures": attempt(_architectures),
            "modelTypes": attempt(_model_types),
            "rankHeader": attempt(_reads_rank_header),
        }
    print("\n" + question["mark"] + json.dumps({**answer, "errors": errors}), flush=True)
    # vLLM's exit handlers and threads can take seconds.
    os._exit(0)


def _find(modules: Any, name: str) -> Any:
    """vLLM moves things between versions."""
    for module in modules[:-1]:
        with contextlib.suppress(ImportError, AttributeError):
            return getattr(importlib.import_module(module), name)
    return getattr(importlib.import_module(modules[-1]), name)


def _serve_parser() -> Any:
    parser = _find(_PARSER_HOMES, "FlexibleArgumentParser")(prog="vllm serve")
    parser = _find(_ARGUMENT_HOMES, "make_arg_parser")(parser)

    def refuse(message: str) -> NoReturn:
        raise ValueError(message)

    parser.error = refuse
    return parser


def _refusal(parser: Any, words: list[str]) -> str | None:
    try:
        parser.parse_args(words)
    except (Exception, SystemExit) as error:
        return " ".join(str(error).split())[:600]
    return None


def _options(parser: argparse.ArgumentParser) -> dict[str, Any]:
    return {
        name[2:]: {
            "nargs": action.nargs,
            "choices": action.choices and [str(choice) for choice in action.choices],
            "takes": [kind for kind, samples in _SAMPLES.items() if _takes(action, samples)],
            "hint": action.metavar if isinstance(action.metavar, str) else None,
        }
        for action in parser._actions
        for name in action.option_strings
        if name.startswith("--")
    }


def _takes(action: Any, samples: list[Any]) -> bool:
    convert = action.type or str
    try:
        return all(convert(s if isinstance(s, str) else json.dumps(s)) == s for s in samples)
    except (Exception, SystemExit):
        return False


def _installed(package: str) -> str | None:
    """The version, read without importing the package where Python can."""
    with contextlib.suppress(Exception):
        return str(_find(["importlib.metadata"], "version")(package))
    with contextlib.suppress(Exception):
        return str(_find([package], "__version__"))
    return None


def _architectures() -> list[str]:
    with contextlib.suppress(ImportError):
        _find(["vllm.plugins"], "load_general_plugins")()
    return sorted(_find(["vllm.model_executor.models"], "ModelRegistry").get_supported_archs())


def _model_types() -> list[str]:
    with contextlib.suppress(ImportError):
        return sorted(_find(["transformers.models.auto.configuration_auto"], "CONFIG_MAPPING_NAMES"))
    return []


def _reads_rank_header() -> bool:
    sources = Path(_find(["vllm"], "__file__")).with_name("entrypoints").rglob("*.py")
    return any(b"x-data-parallel-rank" in source.read_bytes().lower() for source in sources)


if __name__ == "__main__":
    main()
