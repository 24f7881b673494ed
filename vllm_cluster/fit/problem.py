"""What a rule finds, whichever host it is about."""

from typing import NamedTuple

GIB = 2**30


class Problem(NamedTuple):
    check: str
    level: str
    message: str


def gib(size: float) -> str:
    return f"{size / GIB:.1f} GiB" if size >= GIB / 10 else f"{size / 2**20:.0f} MiB"
