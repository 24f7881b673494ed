"""Whether the weights are still as they were verified, or as they are served. It opens none of them."""

from __future__ import annotations

import os
from typing import Sequence

from ...contract.status import Status, launch_of
from ...contract.weights import Stamps
from ..host.folder import Folder
from ..service import control
from .record import Record, root_of, stamp


def read(folder: Folder, path: str, adapters: Sequence[str] = ()) -> str | None:
    return next(filter(None, (_of_folder(folder, one) for one in (path, *adapters))), None)


def _of_folder(folder: Folder, path: str) -> str | None:
    verified = Record(folder, path).verified()
    if verified is None:
        return f"{path} has not been verified"
    if not os.path.exists(path):
        return f"{path} is gone"
    root = root_of(path)
    for name, was in verified.items():
        file = os.path.join(root, name)
        try:
            if stamp(file) != was:
                return f"{file} has changed"
        except FileNotFoundError:
            return f"{file} is gone"
        except OSError as error:
            return f"{file} cannot be read ({error.strerror})"
    return None


def served_stamps(folder: Folder, path: str, inside: str) -> Stamps | None:
    """The files' stamps when they were last verified. None unless an engine runs on these very files."""
    revision = (control.status(folder) or Status()).node.revision
    launch = folder.load(launch_of(revision)) if revision else None
    served = [launch.model.path, *(adapter.path for adapter in launch.model.adapters)] if launch else []
    return Record(folder, path).verified() if inside in served else None
