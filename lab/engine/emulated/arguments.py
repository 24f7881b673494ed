"""The command line of `vllm serve`, as the emulated version knows it."""

import argparse
import json
import re
import sys
from collections.abc import Iterator
from typing import Any

from . import flags
from .settings import since


class FlexibleArgumentParser(argparse.ArgumentParser):
    """Takes underscores for dashes, and `--flag.key value` for one key of a JSON flag."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        words = iter(sys.argv[1:] if args is None else args)
        plain: list[str] = []
        documents: dict[str, dict[str, Any]] = {}
        for word in words:
            if not word.startswith("--"):
                plain.append(word)
                continue
            name, equals, value = word.partition("=")
            flag, *keys = name.split(".")
            flag = flag.replace("_", "-")
            if not keys:
                plain.append(flag + equals + value)
                continue
            document = documents.setdefault(flag, {})
            for key in keys[:-1]:
                document = document.setdefault(key, {})
            document[keys[-1]] = _json_or_text(value if equals else next(words, ""))
        for flag, document in documents.items():
            plain += [flag, json.dumps(document)]
        return super().parse_known_args(plain, namespace)


def make_arg_parser(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    kinds: dict[str, dict[str, Any]] = {
        flags.SWITCHES: {"action": argparse.BooleanOptionalAction},
        flags.INTEGERS: {"type": int},
        flags.SIZES: {"type": human_readable_int},
        flags.FLOATS: {"type": float},
        flags.DOCUMENTS: {"type": json.loads},
        flags.LISTS: {"nargs": "+"},
        flags.TEXTS: {},
    }
    load_formats = (
        "auto pt safetensors npcache dummy tensorizer sharded_state gguf bitsandbytes mistral runai_streamer "
        "fastsafetensors"
    )
    choices = {
        "dtype": ["auto", "bfloat16", "float", "float16", "float32", "half"],
        "distributed-executor-backend": ["external_launcher", "mp", "ray", "uni"],
        "load-format": load_formats.split() + (["instanttensor"] if since("0.18.0") else []),
    }
    parser.add_argument("model_tag", nargs="?")
    parser.add_argument("--middleware", action="append", default=[])
    for table, options in kinds.items():
        for name in _existing(table):
            short = [flags.SHORT[name]] if name in flags.SHORT else []
            allowed: dict[str, Any] = {"choices": choices[name]} if name in choices else {}
            parser.add_argument(f"--{name}", *short, **options, **allowed)
    parser.set_defaults(**flags.DEFAULTS)
    return parser


def human_readable_int(text: str) -> int:
    units = {"k": 10**3, "m": 10**6, "g": 10**9, "K": 2**10, "M": 2**20, "G": 2**30}
    if text == "auto":
        return -1
    return int(float(text[:-1]) * units[text[-1]]) if text[-1:] in units else int(text)


def given(arguments: argparse.Namespace) -> dict[str, Any]:
    """The arguments that differ from their defaults."""
    return {
        key: value for key, value in vars(arguments).items() if value not in (flags.DEFAULTS.get(key), [])
    }


def _existing(table: str) -> Iterator[str]:
    for name, first, gone in re.findall(r"([\w-]+)(?:>=([\d.]+))?(?:<([\d.]+))?", table):
        if (not first or since(first)) and not (gone and since(gone)):
            yield name


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text
