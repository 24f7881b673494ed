"""How a review is laid out."""

from collections.abc import Sequence

from ..plan.build import DEFAULT_NAME

_MOST_NAMES = 8


def block(name: str, lines: Sequence[str]) -> str:
    title = "Change review" if name == DEFAULT_NAME else f"Change review of {name}"
    return "\n  ".join([title, *(" ".join(line.splitlines()) for line in lines)])


def listed(names: Sequence[str]) -> str:
    shown = list(names)
    if len(shown) > _MOST_NAMES:
        shown[_MOST_NAMES - 1 :] = [f"{len(shown) - _MOST_NAMES + 1} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
