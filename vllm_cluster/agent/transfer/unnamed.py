"""Hands a secret to code that insists on a path."""

from __future__ import annotations

import contextlib
import os
import tempfile
from typing import Iterator


@contextlib.contextmanager
def unnamed_file(text: str) -> Iterator[str]:
    """The file is in no folder, so it is gone when this process ends, however it ends."""
    with tempfile.TemporaryFile(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) as file:
        file.write(text.encode())
        file.flush()
        yield f"/proc/{os.getpid()}/fd/{file.fileno()}"
