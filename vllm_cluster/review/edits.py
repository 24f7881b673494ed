"""Which stack keys differ from those that were deployed, and how to show each on one line."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

from ..contract.secret_variables import SECRET
from ..plan import Plan
from ..spec.derived import looks_secret
from .deployed import UNKNOWN, Deployed
from .keys import Keys, by_name, keys_of
from .released import inferred_keys

Edits = dict[str, str]
"""`old -> new`, by key."""

_NOT_SET = "(not set)"
_LONGEST = 120
_PLAIN = re.compile(r"[\w./:@+=-]+")


def edits_of(old: Deployed, new: Deployed, plan: Plan, unknown: Sequence[str]) -> Edits:
    keys = inferred_keys(plan) if old.inferred else _comparable(old.keys, new.keys, plan)
    keys |= {by_name(key, plan.spec): UNKNOWN for key in unknown}
    return dict(of_keys(old.keys, keys)) | dict(_of_secrets(old, new))


def _comparable(old: Keys, new: Keys, plan: Plan) -> Keys:
    """A key that a later version added is no edit while it has its default."""
    given = keys_of(plan.spec, defaults=False)
    return {key: value for key, value in new.items() if key in old or key in given or key == "role"}


def of_keys(old: Keys, new: Keys) -> Iterator[tuple[str, str]]:
    for key in sorted(old.keys() | new.keys()):
        # As JSON, since 1 and true are equal in Python.
        before, after = (_json(keys[key]) if key in keys else _NOT_SET for keys in (old, new))
        if before == after:
            continue
        shown = [_shown(key, keys[key]) if key in keys else _NOT_SET for keys in (old, new)]
        if shown[0] == shown[1]:
            shown = ["(secret)", "(another secret)"] if shown[0] == "(secret)" else [before, after]
        yield key, " -> ".join(_shortened(*shown))


def _of_secrets(old: Deployed, new: Deployed) -> Iterator[tuple[str, str]]:
    for key in (
        ["apiKey", "previousApiKey"] if old.inferred else sorted(old.secrets.keys() | new.secrets.keys())
    ):
        before, after = old.secrets.get(key), new.secrets.get(key)
        if before != after and not (key in old.keys and not before) and not (key in new.keys and not after):
            then = UNKNOWN if after == UNKNOWN else "(another secret)" if before else "(secret)"
            yield key, f"{'(secret)' if before else _NOT_SET} -> {then if after else _NOT_SET}"


def _shown(key: str, value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(_shown(key, item) for item in value)}]"
    if not isinstance(value, str):
        return _json(value)
    if value == SECRET or looks_secret(key.rpartition(".")[2].replace("-", "_"), value):
        return "(secret)"
    return value if value == UNKNOWN or _PLAIN.fullmatch(value) else _json(value)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def _shortened(*texts: str) -> list[str]:
    """Long texts are cut around the place where they begin to differ."""
    if max(map(len, texts)) <= _LONGEST:
        return list(texts)
    same = next(at for at, (old, new) in enumerate(zip_longest(*texts)) if old != new)
    start = max(0, same - _LONGEST // 4)
    end = start + _LONGEST
    return [f"{'...' if start else ''}{text[start:end]}{'...' if text[end:] else ''}" for text in texts]
