"""Makes the weights and adapters present, whole and the same on every host."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from ...agent.weights import contents, download, drift
from ...contract.weights import Contents, Download, Host, Request, Stamps
from ...remote import Fleet, HostError, Session, connect
from .. import proxy
from ..output import progress, warn
from ..peers import lock_all
from .chain import copy_along_chain
from .compare import choose_source, refuse_hidden_links, refuse_other_origin, wrong_files

TOKEN = "VLLM_CLUSTER_HUB_TOKEN"


class _Part(NamedTuple):
    """The model, or one of its adapters."""

    key: str
    in_container: str
    paths: dict[str, str]
    """By host."""
    download: Download | None
    is_adapter: bool


def run(request: Request) -> None:
    with connect(request.hosts, progress) as fleet:
        before = [(part, _served(fleet, part)) for part in _parts(request)]
        stage(fleet, request)
        for part, was in before:
            if any(was.values()):
                _warn_of_stale_engines(part, was, _served(fleet, part))


def stage(fleet: Fleet[Host], request: Request) -> None:
    lock_all(fleet, "weights")
    for part in _parts(request):
        _stage_part(fleet, request, part)


def _parts(request: Request) -> Iterator[_Part]:
    paths = {host.name: host.path for host in request.hosts}
    yield _Part("model", request.in_container, paths, request.download, False)
    for one in request.adapters:
        paths = {host.name: (host.adapters or {})[one.name] for host in request.hosts}
        yield _Part(f"model.adapters.{one.name}", one.in_container, paths, one.download, True)


def _stage_part(fleet: Fleet[Host], request: Request, part: _Part) -> None:
    held = _contents(fleet, part)
    if part.download:
        refuse_other_origin(held, part.download.origin, part.key)
    source = choose_source(held, request.from_host)
    if source is None:
        source = request.from_host or fleet.head.name
        _download(fleet[source], request, part, held)
        held = _contents(fleet, part)
        if problems := held[source].problems:
            raise HostError(f"{source}: after the download, {problems[0]}. Check {part.key}.source.")
    refuse_hidden_links(held)
    copy_along_chain(fleet, held, source, wrong_files(fleet, held, source, request), request.encrypt)


def _served(fleet: Fleet[Host], part: _Part) -> dict[str, Stamps | None]:
    return fleet.each(lambda host: host.call(drift.served_stamps, part.paths[host.name], part.in_container))


def _warn_of_stale_engines(
    part: _Part, before: dict[str, Stamps | None], after: dict[str, Stamps | None]
) -> None:
    if changed := [name for name, was in before.items() if was and after[name] not in (None, was)]:
        files = f"the files of {part.key}" if part.is_adapter else "the model's files"
        warn(
            f"{', '.join(changed)}: {files} changed under the running service. "
            "Until a restart it serves the old ones: `vllm-cluster restart` loads the new."
        )


def _contents(fleet: Fleet[Host], part: _Part) -> dict[str, Contents]:
    def read(host: Session[Host]) -> Contents:
        path = part.paths[host.name]
        return host.call(contents.read, path, part.in_container, host.target.mounts, part.is_adapter)

    return fleet.each(read)


def _download(host: Session[Host], request: Request, part: _Part, held: dict[str, Contents]) -> None:
    if part.download is None:
        lines = [f"{name}: {_some(found.problems)}." for name, found in held.items() if found.problems]
        whose = f"model.fromHost names {host.name}, which lacks" if request.from_host else "No host has"
        what = "adapter" if part.is_adapter else "model"
        is_one_path = part.is_adapter or len(set(part.paths.values())) == 1
        path = f"{part.key}.path" if is_one_path else "model.path or hosts[].modelPath"
        advice = f"Mend one copy, correct {path}, or set {part.key}.source."
        raise HostError("\n".join([*lines, f"{whose} the whole {what}. {advice}"]))
    token = os.environ.get(TOKEN) or None
    variables = proxy.variables(part.download.proxy) if part.download.proxy else {}
    host.call(download.fetch, part.paths[host.name], part.download, token, request.overwrite, variables)


def _some(problems: list[str]) -> str:
    return "; ".join(problems[:3]) + (f"; and {len(problems) - 3} more" if len(problems) > 3 else "")
