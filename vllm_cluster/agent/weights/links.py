"""Finds links that work on the host and would dangle in the container."""

from __future__ import annotations

import os

_MAX_LINKS = 40


def hidden_targets(root: str, names: list[str], inside: str, mounts: dict[str, str]) -> dict[str, str]:
    """Each name that the container could not open, with the file on the host that it leads to."""
    links = _links_among(root, names)
    # Files that are no links share their folder's fate, so one of them speaks for all.
    plain = {name.rpartition("/")[0]: name for name in names if name not in links}
    hidden = {}
    for name in sorted([*plain.values(), *links]):
        seen, target = _follow(f"{inside}/{name}", mounts), os.path.realpath(f"{root}/{name}")
        if not (seen and os.path.exists(seen) and os.path.samefile(seen, target)):
            hidden[name] = target
    return hidden


def _links_among(root: str, names: list[str]) -> set[str]:
    if len(names) == 1:  # a single file, whose folder may not be listed
        return {name for name in names if os.path.islink(f"{root}/{name}")}
    links = set()
    for prefix in {name[: name.rfind("/") + 1] for name in names}:
        links.update([prefix + entry.name for entry in os.scandir(f"{root}/{prefix}") if entry.is_symlink()])
    return links.intersection(names)


def _follow(path: str, mounts: dict[str, str]) -> str | None:
    """The host's file that a path in the container ends at."""
    current, remaining, followed = "/", path.split("/"), 0
    while remaining and followed < _MAX_LINKS:
        step = os.path.normpath(os.path.join(current, remaining.pop(0)))
        on_host = _on_host(step, mounts)
        if on_host and os.path.islink(on_host):
            target = os.readlink(on_host)
            remaining = target.split("/") + remaining
            current = "/" if target.startswith("/") else current
            followed += 1
        else:
            current = step
    return None if remaining else _on_host(current, mounts)


def _on_host(path: str, mounts: dict[str, str]) -> str | None:
    for target in sorted(mounts, key=len, reverse=True):
        if f"{path}/".startswith(f"{target}/"):
            return os.path.realpath(mounts[target]) + path[len(target) :]
    return None
