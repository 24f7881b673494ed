"""Decides whose copy is right, and which files of the other hosts are wrong."""

import os

from ...agent.weights import contents
from ...agent.weights.inspect import WEIGHT_SUFFIXES
from ...contract.weights import Contents, Host, Origin, Request
from ...remote import Fleet, HostError, Session
from ..output import warn


def choose_source(held: dict[str, Contents], from_host: str | None) -> str | None:
    """The first whole copy with the most files."""
    whole = [name for name, found in held.items() if not found.problems and from_host in (None, name)]
    return max(whole, key=lambda name: len(held[name].files), default=None)


def refuse_other_origin(held: dict[str, Contents], wanted: Origin, key: str) -> None:
    for name, found in held.items():
        if found.origin and found.files and found.origin != wanted:
            raise HostError(
                f"{name}: {found.path} holds a download of {found.origin}, and {key}.source names {wanted}. "
                f"Set {key}.path to a new folder, or remove {key}.source to serve what is there."
            )


def refuse_hidden_links(held: dict[str, Contents]) -> None:
    errors = []
    for name, found in held.items():
        if hidden := found.hidden:
            link, target = next(iter(hidden.items()))
            folder = os.path.commonpath([os.path.dirname(target) for target in hidden.values()])
            folder = folder if folder != "/" else os.path.dirname(target)
            errors.append(
                f"{name}: {found.path}/{link} leads by a link to {target}, which the container would "
                f"not see. Add `{folder}:{folder}:ro` to container.mounts, or put the files themselves there."
            )
    if errors:
        raise HostError("\n".join(errors))


def wrong_files(
    fleet: Fleet[Host], held: dict[str, Contents], source: str, request: Request
) -> dict[str, list[str]]:
    """By host. Refuses if one would be replaced without consent."""
    right, unequal = held[source].files, _unequal_contents(fleet, held, source)
    wrong, errors = {}, []
    for host, found in held.items():
        resized = {name for name in right.keys() & found.files if found.files[name].size != right[name].size}
        wrong[host] = sorted(resized | unequal[host] | (right.keys() & found.dangling))
        errors += _without_consent(fleet[host], found, wrong[host], source, request)
        _warn_of_extra_weights(host, [name for name in found.files if name not in right], source)
    if errors:
        raise HostError("\n".join([*errors, "No file was changed."]))
    return wrong


def _unequal_contents(fleet: Fleet[Host], held: dict[str, Contents], source: str) -> dict[str, set[str]]:
    """Only files that could be equal, and are not the source's own on shared storage, are read."""
    right = held[source].files
    doubtful = {
        host: [
            name
            for name, entry in found.files.items()
            if name in right
            and entry.size == right[name].size
            and (entry.stamp, entry.inode) != (right[name].stamp, right[name].inode)
        ]
        for host, found in held.items()
    }
    to_read = doubtful | {source: sorted({name for names in doubtful.values() for name in names})}
    sums = Fleet(host for host in fleet if to_read[host.name]).each(
        lambda host: host.call(contents.checksums, held[host.name].path, to_read[host.name])
    )
    return {
        host: {name for name in names if sums[host][name] != sums[source][name]}
        for host, names in doubtful.items()
    }


def _without_consent(
    host: Session[Host], found: Contents, wrong: list[str], source: str, request: Request
) -> list[str]:
    chosen, allowed = request.from_host, request.overwrite
    if not wrong or (chosen and allowed):
        return []
    damaged = host.call(contents.damaged, found.path, wrong)
    # Of two sound files that differ, nothing tells which is right.
    if sound := [name for name in wrong if name not in damaged]:
        keys = "model.overwrite to true" + ("" if chosen else " and model.fromHost to the host that is right")
        return [f"{host.name}: {_listed(sound)} in {found.path} is not the same as on {source}. Set {keys}."]
    if allowed:
        return []
    reasons = [text for text in found.problems if not text.endswith(" is missing")]
    advice = f"To get {_listed(damaged)} from {source}, remove that here, or set model.overwrite to true."
    return [f"{host.name}: {reasons[0] if reasons else f'{damaged[0]} is damaged'}. {advice}"]


def _warn_of_extra_weights(host: str, extra: list[str], source: str) -> None:
    if weights := [name for name in extra if name.endswith(WEIGHT_SUFFIXES) and "/" not in name]:
        warn(f"{host}: has {_listed(weights)}, which {source} lacks. The engine may load it: move it away.")


def _listed(names: list[str]) -> str:
    return names[0] + (f" (and {len(names) - 1} more)" if len(names) > 1 else "")
