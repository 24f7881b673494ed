"""What this host has at the model's path."""

from __future__ import annotations

import os
import stat
from typing import Iterator

from ...contract.weights import ORIGIN, Contents, Stamps
from ..host.folder import Folder
from ..report import Refusal
from ..transfer.pieces import entry_of
from ..transfer.streams import read_sums
from .inspect import adapter_problems, damage, problems
from .links import hidden_targets
from .record import Record, root_of, stamp

# Left behind by people and tools. These differ between hosts, and no engine reads them.
_LITTER = (".log", ".bak", ".swp", ".tmp", ".incomplete", "~")
_LITTER_NAMES = ("nohup.out", "__pycache__", "lost+found")


def read(path: str, inside: str, mounts: dict[str, str], adapter: bool = False) -> Contents:
    """`inside` is the path in the container, whose `mounts` map targets to sources."""
    root = root_of(path)
    files, dangling = {}, []
    for name, status in _walk(root, "", ()) if root == path else _single(path):
        if status:
            files[name] = entry_of(f"{root}/{name}", status)
        else:
            dangling.append(name)
    hidden = hidden_targets(root, list(files), inside if root == path else os.path.dirname(inside), mounts)
    found = adapter_problems(path) if adapter else problems(path, files)
    return Contents(path, files, dangling, found, hidden, Folder(root).load(ORIGIN))


def damaged(path: str, names: list[str]) -> list[str]:
    return [name for name in names if damage(f"{root_of(path)}/{name}")]


def checksums(folder: Folder, path: str, names: list[str]) -> dict[str, str]:
    """Reads only the files that are new, or whose size or time changed."""
    record, root = Record(folder, path), root_of(path)
    sums = record.sums()
    files = {name: f"{root}/{name}" for name in names if name not in sums}
    unread = {name: entry_of(file, os.stat(file)) for name, file in files.items()}
    if unread:
        learnt = read_sums(root, unread)
        record.remember({name: entry.stamp for name, entry in unread.items()}, learnt)
        sums.update(learnt)
    return {name: sums[name] for name in names}


def confirm(folder: Folder, path: str, stamps: Stamps, sums: dict[str, str]) -> None:
    """Record the files as verified, in the state that was compared. `sums` were learnt by sending them."""
    root, record = root_of(path), Record(folder, path)
    for name, was in stamps.items():
        if stamp(f"{root}/{name}") != was:
            raise Refusal(f"{root}/{name} is being written to. When that ends, run `pulumi up` again.")
    record.remember(stamps, sums)
    record.mark_verified(stamps)


def _single(path: str) -> Iterator[tuple[str, os.stat_result | None]]:
    if os.path.lexists(path):
        yield os.path.basename(path), os.stat(path) if os.path.exists(path) else None


def _walk(folder: str, prefix: str, above: tuple[str, ...]) -> Iterator[tuple[str, os.stat_result | None]]:
    """Follows links. A dangling one has no status."""
    real = os.path.realpath(folder)
    if real in above or not os.path.lexists(folder):
        return
    if not os.path.isdir(folder):
        raise Refusal(
            f"{folder} is not a folder. Correct the path in the stack, or mount what belongs there."
        )
    for name in sorted(os.listdir(folder)):
        if name.startswith(".") or name.endswith(_LITTER) or name in _LITTER_NAMES:
            continue
        file = f"{folder}/{name}"
        try:
            status = os.stat(file)
        except OSError:
            if not os.path.islink(file):
                raise
            yield prefix + name, None
            continue
        if stat.S_ISDIR(status.st_mode):
            yield from _walk(file, f"{prefix}{name}/", (*above, real))
        elif stat.S_ISREG(status.st_mode):
            yield prefix + name, status
