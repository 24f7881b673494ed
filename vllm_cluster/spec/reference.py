"""Makes docs/configuration.md and the JSON Schema: `python -m vllm_cluster.spec.reference`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from . import limits
from .derived import DERIVED_FLAGS, DERIVED_VARIABLES, SECRET_FLAGS, SECRET_VARIABLES
from .stack import SECRET_KEYS, ClusterSpec
from .unknown_keys import section_in
from .values import PROJECT, Section

SCHEMA_FILE = "stack.schema.json"

_INTRODUCTION = f"""\
# Configuration

<!-- Made by `python -m vllm_cluster.spec.reference`. Edit the models in vllm_cluster/spec. -->

A stack is the file `Pulumi.NAME.yaml`. Its keys stand under `config:`, each with the prefix `{PROJECT}:`.
Pulumi drops comments on keys without the prefix. Give the prefix to `pulumi config set` too: it would use
the project's name, and a key under both is refused. Secrets need none.
For completion in an editor, point it at
`vllm_cluster/stacks/{SCHEMA_FILE}`; `vllm-cluster init` does that for you.

In `serve.args`, `max-model-len`, `max_model_len` and `--max-model-len` are the same flag, numbers and
`true` may be in quotes, and JSON may be a map, a string or dotted flags.
Put a version such as `"25.10"` in quotes.

A stack file may have {limits.MAX_FILE_BYTES // 2**20} MiB, {limits.MAX_VALUES:,} values, \
{limits.MAX_DEPTH} levels of nesting, {limits.MAX_HOSTS:,} hosts and {limits.MAX_GROUPS} groups,
and one value {limits.MAX_TEXT_BYTES:,} bytes. The dots of a flag's name count as levels.
With its aliases written out it may hold {limits.MAX_TOTAL_BYTES // 2**20} MiB of text, \
and {limits.MAX_PLAN_BYTES // 2**20} MiB once every host has its copy of the shared keys.
"""

_OTHER_SECRETS = """\
Any other variable that looks like a secret is passed on in clear, with a warning: one whose name ends in
a word such as `TOKEN`, `KEY` or `PASSWORD`, or a URL with a login.
"""


def generated_files() -> dict[str, str]:
    return {
        "docs/configuration.md": page(),
        f"vllm_cluster/stacks/{SCHEMA_FILE}": json.dumps(schema(), indent=1) + "\n",
    }


def schema() -> dict[str, Any]:
    model = ClusterSpec.model_json_schema()
    definitions = model["$defs"]
    for name in ("Adapter", "Mount", "Package", "GroupHost"):
        definitions[name] = {"anyOf": [{"type": "string"}, definitions[name]]}
    secrets = {
        key: {"type": "object", "required": ["secure"], "description": text}
        for key, text in SECRET_KEYS.items()
    }
    keys = {f"{PROJECT}:{key}": value for key, value in (model["properties"] | secrets).items()}
    config = {
        "type": "object",
        "properties": keys,
        "required": [f"{PROJECT}:{key}" for key in model["required"] if key != "model"],
        "propertyNames": {"anyOf": [{"enum": list(keys)}, {"not": {"pattern": f"^{PROJECT}:"}}]},
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A vllm-cluster stack file",
        "type": "object",
        "properties": {"config": config},
        "$defs": definitions,
    }


def page() -> str:
    parts = [_INTRODUCTION, "## Keys\n", _table(["Key", "Default", "Meaning"], list(_rows(ClusterSpec, "")))]
    parts += ["## Secrets\n", "Set each with `pulumi config set --secret KEY`. Plain text is refused.\n"]
    rows = [[f"`{key}`", text, _replaced_by(key)] for key, text in SECRET_KEYS.items()]
    parts += [_table(["Key", "Meaning", "Refused in `args` and `env`"], rows), _OTHER_SECRETS]
    parts += ["## Derived flags and variables\n", "A stack that sets one of these by hand is refused.\n"]
    derived: dict[str, list[str]] = {}
    for name, source in (
        {f"--{flag}": key for flag, key in DERIVED_FLAGS.items()} | DERIVED_VARIABLES
    ).items():
        derived.setdefault(source, []).append(f"`{name}`")
    parts.append(_table(["Name", "Comes from"], [[", ".join(names), key] for key, names in derived.items()]))
    return "\n".join(parts)


def _replaced_by(secret: str) -> str:
    names = {f"--{flag}": key for flag, key in SECRET_FLAGS.items()} | SECRET_VARIABLES
    return ", ".join(f"`{name}`" for name, key in names.items() if key == secret)


def _rows(section: type[Section], prefix: str) -> Iterator[list[str]]:
    for field in section.model_fields.values():
        key, inner = f"{prefix}{field.alias}", section_in(field.annotation)
        yield [f"`{key}`", _default(field), " ".join((field.description or "").split()) + _choices(field)]
        if inner and key not in ("hosts[].ssh", "groups.NAME.model"):
            kind = get_origin(field.annotation)
            below = "[]." if kind is list else ".NAME." if kind is dict else "."
            yield from _rows(inner, f"{key}{below}")


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    return f"`{json.dumps(field.default).strip(chr(34))}`" if isinstance(field.default, int | str) else ""


def _choices(field: FieldInfo) -> str:
    kinds = [field.annotation, *get_args(field.annotation)]
    choices = [f"`{choice}`" for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)]
    return f" Choices: {', '.join(choices)}." if choices else ""


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


if __name__ == "__main__":
    for name, text in generated_files().items():
        Path(name).write_text(text, encoding="utf-8")
