"""Makes docs/configuration.md and the JSON Schema: `python -m vllm_cluster.spec.reference`."""

import json
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from . import limits
from .derived import DERIVED_FLAGS, DERIVED_VARIABLES, SECRET_FLAGS, SECRET_VARIABLES
from .descriptions import descriptions
from .stack import SECRET_KEYS, ClusterSpec
from .unknown_keys import section_in
from .values import PROJECT, Section

SCHEMA_FILE = "stack.schema.json"

_INTRODUCTION = f"""\
# Configuration

<!-- Made by `python -m vllm_cluster.spec.reference`. Edit the models in vllm_cluster/spec. -->

You describe your service in one file, `Pulumi.NAME.yaml`. Pulumi calls one deployment a *stack*, so this is
the *stack file*. This one serves a model on two servers with eight GPUs each:

```yaml
# Pulumi.prod.yaml
config:
  {PROJECT}:platform: nvidia
  {PROJECT}:ssh: {{user: root}}
  {PROJECT}:hosts:
    - {{name: head, address: 192.0.2.11}}
    - {{name: worker, address: 192.0.2.12}}
  {PROJECT}:container:
    image: vllm/vllm-openai:v0.18.0
  {PROJECT}:model:
    path: /data/DeepSeek-R1     # on at least one of the hosts
    name: r1                    # what clients send as "model"
  {PROJECT}:serve:
    parallel: {{tensor: 16}}
    args:                       # flags of `vllm serve`
      max-model-len: 32768
      trust-remote-code: true
    env:
      VLLM_LOGGING_LEVEL: DEBUG
```

`vllm-cluster plan Pulumi.prod.yaml` checks the file, and prints the command that each server will run.
It connects to no server. `pulumi up --stack prod` deploys it.

The tables below use these words:

| Word | Meaning |
| --- | --- |
| Host, card | A server, and a GPU or NPU in it |
| Engine | One running vLLM, which may span several hosts |
| Head, worker | The engine's first host, which serves the API, and each of its other hosts |
| Group | An engine with its hosts. A stack has one, unless you write `groups` |
| Router | A load balancer that gives all groups one URL |
| Supervisor | Our process in the engine's container, which starts vLLM and restarts it after a failure |

## Writing the file

- Keys stand under `config:`, and each top-level key has the prefix `{PROJECT}:`. Pulumi drops comments
  on keys without it.
- To set a key from the shell, [give the prefix there too](servers.md#setting-a-key-from-the-shell).
  A key that is set both with and without it is refused. Secrets need no prefix.
- Put a version such as `"25.10"` in quotes, or YAML reads it as a number.
- In `serve.args`, `max-model-len`, `max_model_len` and `--max-model-len` are the same flag. Numbers and
  `true` may be in quotes. For a flag that takes JSON, write a map, a string or vLLM's dotted flags.
- Your editor can complete the keys from `vllm_cluster/stacks/{SCHEMA_FILE}`.
  `vllm-cluster init` sets that up.
"""

_PATHS = """\
Below, a dot means one level down: `serve.port` is `port` under `serve`. `[]` stands for each item of a list,
and `NAME` for a name that you choose.
"""

_DERIVED = """\
These are worked out for each host, so a stack file that has one in `args` or `env` is refused.
Set the key on the right instead.
"""

_LIMITS = f"""\
A stack file may have {limits.MAX_FILE_BYTES // 2**20} MiB, {limits.MAX_VALUES:,} values, \
{limits.MAX_DEPTH} levels of nesting, {limits.MAX_HOSTS:,} hosts and {limits.MAX_GROUPS} groups.
One value may have {limits.MAX_TEXT_BYTES:,} bytes. The dots in a flag's name count as levels.

With its YAML aliases written out, the file may hold {limits.MAX_TOTAL_BYTES // 2**20} MiB of text.
With the shared keys counted once for each host, it may hold {limits.MAX_PLAN_BYTES // 2**20} MiB.
"""

_SECRETS = """\
Set each with `pulumi config set --secret KEY`, which asks for the value and writes it encrypted into the
stack file. A secret in plain text is refused.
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
    parts = [_INTRODUCTION, *_keys(), "## Secrets\n", _SECRETS]
    rows = [[f"`{key}`", text, _replaced_by(key)] for key, text in SECRET_KEYS.items()]
    parts += [_table(["Key", "Meaning", "Refused in `args` and `env`"], rows), _OTHER_SECRETS]
    parts += ["## Derived flags and variables\n", _DERIVED]
    derived: dict[str, list[str]] = {}
    for name, source in (
        {f"--{flag}": key for flag, key in DERIVED_FLAGS.items()} | DERIVED_VARIABLES
    ).items():
        derived.setdefault(source, []).append(f"`{name}`")
    parts.append(_table(["Name", "Comes from"], [[", ".join(names), key] for key, names in derived.items()]))
    return "\n".join([*parts, "## Limits\n", _LIMITS])


def _keys() -> Iterator[str]:
    """The top-level keys, and then a table for each that has keys below it."""
    header = ["Key", "Default", "Meaning"]
    top, sections = [], []
    for name, rows in groupby(_rows(ClusterSpec, ""), key=lambda row: re.split(r"\W", row[0])[1]):
        (key, *rest), *below = rows
        top.append([f"[{key}](#{name})" if below else key, *rest])
        sections += [f"### {name}\n", _table(header, below)] if below else []
    yield from ["## Keys\n", _table(header, top), _PATHS, *sections]


def _replaced_by(secret: str) -> str:
    names = {f"--{flag}": key for flag, key in SECRET_FLAGS.items()} | SECRET_VARIABLES
    return ", ".join(f"`{name}`" for name, key in names.items() if key == secret)


def _rows(section: type[Section], prefix: str) -> Iterator[list[str]]:
    for field in section.model_fields.values():
        key, inner = f"{prefix}{field.alias}", section_in(field.annotation)
        meaning = descriptions(section).get(field.alias or "", "")
        yield [f"`{key}`", _default(field), " ".join(meaning.split()) + _choices(field)]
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
