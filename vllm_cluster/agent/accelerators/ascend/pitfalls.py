"""Settings of Ascend hosts that pass every other check, and fail the start."""

from __future__ import annotations

import re
from typing import Iterator

from ....contract.cards import Card
from ....contract.findings import Finding
from ...images.tags import ASCEND, release_of
from ...versions import older
from . import hccn, npu_smi

_A2, _A3, _310P = "A2", "A3", "310P"
_ENDINGS = {_A2: "neither -a3 nor -310p", _A3: "-a3", _310P: "-310p"}
# Earlier releases had one image.
_IMAGE_FOR_EACH_SINCE = "0.10.0rc1"


def chip_of_image(image: str) -> str | None:
    named = re.search(rf"{ASCEND}:[^@]*?-(a\d|310p|9\d\d)\b", image)
    if named:
        return {"a3": _A3, "310p": _310P}.get(named[1])
    release = release_of(image, ASCEND)
    plain = re.search(r":v?[\d.]+(rc\d+)?(\.post\d+)?(-openeuler)?(@|$)", image)
    return _A2 if plain and release and not older(release, _IMAGE_FOR_EACH_SINCE) else None


def chip_of_card(card: Card) -> str | None:
    prefixes = {"910B": _A2, "310P": _310P}
    return _A3 if card.name == "Ascend910" else prefixes.get(card.name[:4])


def check_chip(image: str, cards: list[Card], runs: bool) -> Iterator[Finding]:
    built_for, present = chip_of_image(image), chip_of_card(cards[0]) if cards else None
    if built_for and present and built_for != present:
        yield Finding(
            "image-chip",
            f"by its tag, {image} is built for {built_for}, and the cards are {present}. "
            f"Use the tag with {_ENDINGS[present]}.",
            # A2 and A3 have one kind of core, and some releases run on both.
            "error" if _310P in (built_for, present) and not runs else "warning",
        )


def roce_address(card: int) -> str | None:
    """None in a super node, whose own links join all cards."""
    own = [one for one in npu_smi.read().devices if one.id == card]
    return None if any(map(npu_smi.super_node, own)) else hccn.parse_ip(hccn.get(card, "ip"))


def reaches(card: int, address: str) -> bool:
    return hccn.parse_ping(hccn.get(card, "ping", "address", address))[1] > 0
