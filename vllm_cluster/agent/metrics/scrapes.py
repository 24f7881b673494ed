"""What Prometheus has last been told, so that a planned absence can be announced before it begins."""

from __future__ import annotations

import contextlib
import time
from typing import List, Sequence

from ...contract.files import File
from ..host.folder import Folder

SCRAPED = File("scraped.json", List[str])
"""The holds that the last scrape was told of. The file's time is that scrape's."""
_LONGEST_INTERVAL_SECONDS = 70


def note(folder: Folder, holds: Sequence[str]) -> None:
    with contextlib.suppress(OSError):
        folder.save(SCRAPED, list(holds), durable=False)


def await_told(folder: Folder, hold: str) -> None:
    """It returns at once where nothing scrapes, and never waits for more than one scrape."""
    with contextlib.suppress(OSError):
        age = time.time() - (folder.path / SCRAPED.name).lstat().st_mtime
        deadline = time.monotonic() + _LONGEST_INTERVAL_SECONDS - max(0, age)
        while time.monotonic() < deadline and hold not in (folder.load(SCRAPED) or []):
            time.sleep(0.2)
