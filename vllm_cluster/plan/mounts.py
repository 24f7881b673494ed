"""What a container sees of its host's files."""

import re
from pathlib import PurePosixPath

from ..contract.container import AGENT_MOUNT, Mount
from ..contract.launch import Adapter
from ..platforms import Platform
from ..spec import ClusterSpec, Host

_HUB_SNAPSHOT = re.compile(r"(.+)(/models--[^/]+/snapshots/.+)")


def weights_on(spec: ClusterSpec, host: Host) -> str:
    return host.model_path or spec.model.path


def model_in_container(spec: ClusterSpec) -> str:
    """The same path on every node, as vLLM needs."""
    return _through_stack_mounts(spec) or spec.model.path


def adapters_on(spec: ClusterSpec, host: Host) -> dict[str, str]:
    """Their folders, by name. One within the model's folder moves with it."""
    adapters = sorted(spec.model.adapters.items())
    return {
        name: _moved(one.path, spec.model.path, weights_on(spec, host)) or one.path for name, one in adapters
    }


def adapters_in_container(spec: ClusterSpec) -> tuple[Adapter, ...]:
    adapters = sorted(spec.model.adapters.items())
    return tuple(Adapter(name, _already_mounted(spec, one.path) or one.path) for name, one in adapters)


class Mounts:
    """A group's. Where its model lies depends on all its hosts, so that is worked out once."""

    def __init__(self, spec: ClusterSpec, platform: Platform) -> None:
        self._spec, self._platform = spec, platform
        self._has_model = bool(_through_stack_mounts(spec))
        paths = [adapter.path for adapter in spec.model.adapters.values()]
        self._adapters = [path for path in paths if not _already_mounted(spec, path)]

    def on(self, host: Host, folder: str) -> list[Mount]:
        spec, same_path = self._spec, [*self._platform.driver_mounts(), "/etc/localtime"]
        if spec.serve.tls and host is spec.hosts[0]:
            same_path += [spec.serve.tls.cert_file, spec.serve.tls.key_file]
        by_target = {path: (path, True) for path in same_path if path not in spec.container.skip_mounts}
        by_target |= {mount.target: (mount.source, mount.read_only) for mount in spec.container.mounts}
        for adapter in self._adapters:
            source, target = _model_mount(adapter, adapter)
            by_target[target] = (source, True)
        if not self._has_model:
            source, target = _model_mount(weights_on(spec, host), spec.model.path)
            by_target[target] = (source, True)
        by_target[AGENT_MOUNT] = (folder, False)
        return [Mount(source, target, read_only) for target, (source, read_only) in sorted(by_target.items())]


def _through_stack_mounts(spec: ClusterSpec) -> str | None:
    """A model below one of the stack's own mounts needs no other, so changing it keeps the containers."""
    paths = {weights_on(spec, host) for host in spec.hosts}
    return _below_a_mount(spec, paths.pop()) if len(paths) == 1 else None


def _already_mounted(spec: ClusterSpec, adapter: str) -> str | None:
    return _moved(adapter, spec.model.path, model_in_container(spec)) or _below_a_mount(spec, adapter)


def _below_a_mount(spec: ClusterSpec, path: str) -> str | None:
    nearest_first = sorted(spec.container.mounts, key=lambda mount: -len(mount.source))
    return next(filter(None, (_moved(path, mount.source, mount.target) for mount in nearest_first)), None)


def _moved(path: str, folder: str, place: str) -> str | None:
    """Where `path` is once `folder` is at `place`. None if it lies outside."""
    pure = PurePosixPath(path)
    return str(place / pure.relative_to(folder)) if pure.is_relative_to(folder) else None


def _model_mount(source: str, target: str) -> tuple[str, str]:
    """A hub cache's snapshot is links to blobs above it, so the whole cache is mounted."""
    on_host, inside = _HUB_SNAPSHOT.fullmatch(source), _HUB_SNAPSHOT.fullmatch(target)
    if on_host and inside and on_host[2] == inside[2]:
        return on_host[1], inside[1]
    return source, target
