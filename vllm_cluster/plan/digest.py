"""Short names for values. Hosts and states hold them, so the formula must not change."""

import hashlib
import json
from dataclasses import replace

from ..contract.codec import to_json
from ..contract.launch import Launch

_LENGTH = 12


def digest(value: object, without: str | None = None) -> str:
    """`without` is the field that will hold the digest, in the value or in each of a list."""
    plain = to_json(value)
    if without:
        for part in plain if isinstance(plain, list) else [plain]:
            del part[without]
    return hashlib.sha256(_text(plain)).hexdigest()[:_LENGTH]


def revision_of(launches: list[Launch]) -> str:
    """`digest(launches, without="revision")`, with the members that they all list written out only once."""
    members, running = _text(to_json(launches[0].members)), hashlib.sha256()
    for index, launch in enumerate(launches):
        plain = to_json(replace(launch, members=[]))
        del plain["revision"]
        before = _text({key: value for key, value in plain.items() if key < "members"}).removesuffix(b"}")
        after = _text({key: value for key, value in plain.items() if key > "members"}).removeprefix(b"{")
        for part in (b", " if index else b"[", before, b', "members": ', members, b", ", after):
            running.update(part)
    running.update(b"]")
    return running.hexdigest()[:_LENGTH]


def _text(plain: object) -> bytes:
    return json.dumps(plain, sort_keys=True).encode()
