"""Puts a revision, or its secrets, on the host's disk. Nothing runs it until the hosts switch to it."""

from __future__ import annotations

import os
import time

from ...contract import files
from ...contract.change import NEXT, Next
from ...contract.codec import from_json, to_json
from ...contract.container import DIGEST_LABEL
from ...contract.launch import AUTO, Launch
from ...contract.secret_variables import SecretVariables
from ...contract.service import Stage
from ...contract.status import Staged, StagedContainer, launch_of, resolved_of
from .. import accelerators
from ..engine import secret_variables
from ..host import network
from ..host.folder import Folder
from ..images import identity
from ..report import Refusal
from . import containers, starter


def stage(folder: Folder, request: Stage) -> str:
    launch, settings = from_json(Launch, to_json(request)), request.host
    revision, name = launch.revision, launch.container.name
    with folder.lock():
        container, starters = containers.find(folder, launch.container)
        if container is None or container.labels.get(DIGEST_LABEL) != launch.container.digest:
            raise Refusal(
                f"{launch.node}: the container {name} is missing. Run `pulumi up` with `observe: true`."
            )
        folder.save(resolved_of(revision), _resolve(folder, launch))
        if folder.load(launch_of(revision)) is None:
            folder.save(launch_of(revision), launch)
        staged = Staged(**vars(settings), revision=revision, image=container.image_id)
        folder.save(NEXT, Next(name, staged, StagedContainer(container.id, identity.of(container.image_id))))
        folder.save(files.STAGED_IMAGE, container.image_id)
        # One that runs stays until the new service has answered, since the new image may be unfit.
        if settings.starter and not any(one.running for one in starters):
            starter.cover(folder, container, starters)
        folder.write_bytes(files.mark_of(folder.path.name, name), b"")
    return _stamped(f"staged {revision}")


def set_key(folder: Folder, key: bytes) -> str:
    with folder.lock():
        folder.write_bytes(files.API_KEY, key, mode=0o600)
    return _stamped("key stored")


def set_secrets(folder: Folder, given: SecretVariables) -> str:
    secret_variables.store(folder, given)
    return _stamped("secret variables stored")


def _stamped(text: str) -> str:
    """It differs on every call, so that Pulumi runs the endpoint step again."""
    return f"{text} at {time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime())} ({os.urandom(2).hex()})"


def _resolve(folder: Folder, launch: Launch) -> dict[str, str]:
    """The values of the variables that are `<auto>`."""
    address = launch.address
    interface = network.interfaces().get(address)
    resolved = {}
    for name in (name for name, value in launch.env.items() if value == AUTO):
        if launch.names_interface(name):
            if interface is None:
                raise Refusal(f"{launch.node}: no interface has {address}. Set hosts[].clusterAddress.")
            resolved[name] = interface
        else:
            resolved[name] = accelerators.get(launch.platform).resolve(folder, name, interface) or AUTO
    return resolved
