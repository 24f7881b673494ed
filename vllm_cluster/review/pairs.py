"""What the review says of a model that is split into prefill and decode."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ..plan import StackPlan, smg

if TYPE_CHECKING:
    from .stack import GroupChange


def acts(stack: StackPlan, changes: Sequence[GroupChange]) -> Iterator[str]:
    if not smg.pairs(stack):
        return
    if any(change.plan.role and change.may_stop for change in changes):
        yield (
            "Only groups of one image and cache format are paired. While a decode group has no such prefill "
            "group, it computes the prompts itself, which is slower."
        )
    if any(change.plan.role and change.may_start for change in changes):
        yield "Last, a probe sends KV between each pair. If none moves, `up` fails, and the change stays."
