"""Reads `Pulumi.NAME.yaml` without Pulumi, and to the same values."""

import json
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from .errors import Fault, SpecError
from .limits import MAX_FILE_BYTES
from .stack import SECRET_KEYS, ClusterSpec, misplaced_secret, parse_spec
from .text import encoding_of, refuse_excess
from .values import PROJECT, Document, scalar_text

_ODD_SPACE = re.compile("[\u00a0\u2000-\u200b\u202f\u2060\u3000]")
# By what pasting from a web page leaves in a file.
_ADVICE = {
    "```": "Remove the lines with ```.",
    "：": "Check for a full-width colon after a key, and indent with spaces.",
    "": "Indent with spaces, and put text that holds `:`, `#` or `{` in quotes.",
}


@dataclass(frozen=True)
class StackFile:
    project: str
    stack: str
    spec: ClusterSpec
    secrets: frozenset[str]
    """Which secret keys are set. Only Pulumi can read their values."""
    warning: str | None = None
    """Why the file's `environment:` is not part of this."""
    cluster: str | None = None
    """Its name, if a user's own program made it."""


class NoEnvironment(Exception):
    """Why the keys of a stack's `environment:` cannot be had, and what to do."""


class _Loader(yaml.SafeLoader):
    """Pulumi's reading of scalars: `off`, `1:30` and dates are text, and `1e3` is a number."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"`{key.value}` is set twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


_Loader.yaml_implicit_resolvers = {}
for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0[0-7_]*|[1-9][0-9_]*|0x[0-9a-fA-F]+)",
    "float": r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"^({_pattern})$"), None)


def stack_name(path: Path) -> str:
    """Some file systems and editors change a name's case."""
    return re.sub(r"^Pulumi\.|\.ya?ml$", "", path.name, flags=re.IGNORECASE)


def load_stack_file(path: Path, ask_pulumi: Callable[[], Document] | None = None) -> StackFile:
    """`ask_pulumi` merges the config with the file's `environment:`. It is called only if there is one."""
    project = PROJECT
    project_file = path.with_name("Pulumi.yaml")
    if project_file.is_file():
        project = str(read_yaml(_read_text(project_file), str(project_file)).get("name", PROJECT))
    text = _read_text(path)
    with _naming_odd_spaces(text, str(path)):
        return _load(read_yaml(text, str(path)), path, stack_name(path), project, ask_pulumi)


def _load(
    document: dict[Any, Any], path: Path, stack: str, project: str, ask_pulumi: Callable[[], Document] | None
) -> StackFile:
    if not (ask_pulumi and document.get("environment")):
        return _parse(_entries(document, str(path)), stack, project)
    own = _entries({"config": document.get("config") or {}}, str(path))
    try:
        merged = ask_pulumi()
        if _comparable(merged, project) != _comparable(own, project):
            return _parse(merged, stack, project)
        # `pulumi config` drops the errors of an environment that does not open, and succeeds.
        why = "it added nothing to this program's keys. If it should, `pulumi preview` shows what is wrong."
    except NoEnvironment as problem:
        why = f"its keys are missing here: {problem}"
    try:
        return replace(_parse(own, stack, project), warning=f"environment: {why}")
    except SpecError as error:
        raise SpecError([Fault("environment", why), *error.faults]) from None


def parse_stack_text(text: str, stack: str, project: str = PROJECT, origin: str = "stack file") -> StackFile:
    with _naming_odd_spaces(text, origin):
        return _parse(_entries(read_yaml(text, origin), origin), stack, project)


@contextmanager
def _naming_odd_spaces(text: str, origin: str) -> Iterator[None]:
    """YAML takes them for letters, so the faults that they cause speak of keys that look right."""
    try:
        yield
    except SpecError as error:
        lines = enumerate(text.split("\n"), start=1)
        found = [(number, odd[0]) for number, line in lines if (odd := _ODD_SPACE.search(line.split("#")[0]))]
        if not found:
            raise
        number, space = found[0]
        name = f"{unicodedata.name(space).lower()} (U+{ord(space):04X})"
        others = f", as do {len(found) - 1} more lines" if found[1:] else ""
        problem = f"holds a {name}{others}. Replace invisible and non-breaking spaces with plain ones."
        raise SpecError([Fault(f"{origin} line {number}", problem), *error.faults]) from None


def _entries(document: dict[Any, Any], origin: str) -> Document:
    entries = document.get("config")
    if not isinstance(entries, dict):
        raise SpecError(
            [Fault(origin, "has no `config:` map. Start from a stack that `vllm-cluster init` writes.")]
        )
    return entries


def _parse(entries: Document, stack: str, project: str) -> StackFile:
    config = _own_config(entries, project)
    secrets = frozenset(key for key, value in config.items() if _is_secret(value))
    if misplaced := sorted(secrets - SECRET_KEYS.keys()):
        raise SpecError(list(map(misplaced_secret, misplaced)))
    spec = parse_spec({key: value for key, value in config.items() if key not in secrets})
    return StackFile(project, stack, spec, secrets)


def _own_config(entries: Document, project: str) -> Document:
    return {name: decode_json_section(entries[key]) for name, key in own_keys(entries, project).items()}


def _comparable(entries: Document, project: str) -> Document:
    """Pulumi prints a top-level number or switch as text, and hides a secret."""
    config = _own_config(entries, project)
    return {key: None if _is_secret(value) else scalar_text(value) for key, value in config.items()}


def _is_secret(value: Any) -> bool:
    return isinstance(value, dict) and "secure" in value


def own_keys(keys: Iterable[str], project: str) -> dict[str, str]:
    """This program's keys by name. `pulumi config set` prefixes a bare name with the project's."""
    own: dict[str, str] = {}
    for key in keys:
        namespace, _, name = str(key).rpartition(":")
        if namespace in ("", project, PROJECT) and own.setdefault(name, key) != key:
            problem = f"set twice, as `{own[name]}` and `{key}`. Merge them into `{PROJECT}:{name}`."
            raise SpecError([Fault(name, problem)])
    return own


def decode_json_section(value: Any) -> Any:
    """Pulumi hands over a map or a list as JSON text, and cannot tell it from JSON in quotes."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    return value


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise SpecError([Fault(str(path), f"larger than {MAX_FILE_BYTES} bytes. Is it a stack file?")])
        return data.decode(encoding_of(data))
    except OSError as error:
        raise SpecError([Fault(str(path), f"cannot be read ({error.strerror}). Check the path.")]) from None
    except UnicodeError:
        raise SpecError([Fault(str(path), "is not UTF-8. Save it as UTF-8.")]) from None


def read_yaml(text: str, origin: str) -> dict[Any, Any]:
    try:
        refuse_excess(text)
        document = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f" line {error.problem_mark.line + 1}" if error.problem_mark else ""
        advice = next(advice for damage, advice in _ADVICE.items() if damage in text)
        raise SpecError([Fault(origin + line, f"not valid YAML: {error.problem}. {advice}")]) from None
    except (yaml.YAMLError, ValueError) as error:
        raise SpecError([Fault(origin, f"not valid YAML: {str(error).splitlines()[0]}. Mend it.")]) from None
    return document if isinstance(document, dict) else {}
