"""Which cards a heading, an image or a command is for."""

import re
from dataclasses import dataclass

from ..platforms import NAMES, platform_called

# By platform and family. Cards of one family run the same image and the same kernels.
_CARDS = {
    "nvidia": {
        "hopper": "h100|h200|h800|h20|gh200|sm_?90",
        "blackwell": "b200|b300|gb200|gb300|gb10|dgx.spark|dgx.station|rtx.?pro|rtx.?5090|jetson|sm_?1[02]0",
        "ada": "rtx.?4090|l40s?|l20|l4",
        "ampere": "a100|a800|a10|rtx.?3090",
    },
    "ascend": {
        "a2": r"(?:ascend)?910b\d?",
        "a3": "910c",
        "310p": r"300i|310p\d?|200i",
        "a5": r"(?:ascend)?950(?:dt|pr)|(?<=ascend.)950",
    },
}
_MAKERS = {
    "nvidia": r"nvidia|cuda(?!.?graph)",
    "ascend": r"ascend|atlas|npus?|昇腾",
    "cpu": r"xeon\d?|epyc|^\W*cpus?\W*$|on cpu|(?<=\()cpu(?=\))|cpu.(?:only|deployment|backend|inference)",
    "AMD": r"amd(?! epyc| cpu)|rocm|mi\d{3}[xa]?|radeon|instinct|gfx\d+",
    "TPU": r"tpus?|trillium|ironwood",
    "Intel": r"xpus?|gaudi\d?|hpus?|arc.pro|intel (?:arc|gpus?)",
    "other": r"trainium|inferentia|metax|cambricon|hygon|海光|寒武纪|沐曦|昆仑芯",
}
_FOREIGN_SIGNS = {
    "AMD": r"(?i:rocm)|/dev/kfd|\b(HIP|ROCR)_VISIBLE_DEVICES|AITER",
    "TPU": r"vllm-tpu|\bTPU_",
    "Intel": r"\bxpu\b|gaudi|habana|\bPT_HPU_|ZE_AFFINITY_MASK",
}
_MOST_CARDS = 8
_DOUBLE_CARDS = ("a3",)


@dataclass(frozen=True)
class Hardware:
    """An empty set says nothing, and so fits all."""

    platforms: frozenset[str] = frozenset()
    families: frozenset[str] = frozenset()
    cards: frozenset[str] = frozenset()

    def fits(self, other: "Hardware") -> bool:
        return _meet(self.platforms, other.platforms) and _meet(self.families, other.families)

    def refined(self, inner: "Hardware") -> "Hardware":
        """By what stands nearer to a command, which wins where the two disagree."""
        if not self.fits(inner):
            return inner
        if not inner.platforms:
            return self
        platforms = (self.platforms & inner.platforms) or inner.platforms
        return Hardware(platforms, inner.families or self.families, inner.cards or self.cards)

    @property
    def is_foreign(self) -> bool:
        return bool(self.platforms) and self.platforms.isdisjoint(NAMES)

    @property
    def platform(self) -> str | None:
        """The one of ours that it is for."""
        ours = self.platforms.intersection(NAMES)
        return min(ours) if len(ours) == 1 else None

    @property
    def most_cards(self) -> int:
        """In one host."""
        may_double = self.platform == "ascend" and _meet(self.families, frozenset(_DOUBLE_CARDS))
        return _MOST_CARDS * 2 if may_double else _MOST_CARDS

    def __str__(self) -> str:
        return ", ".join(sorted(self.cards or self.families or self.platforms))


def only(platform: str | None) -> Hardware:
    return Hardware(frozenset([platform] if platform else []))


def named_in(words: str) -> Hardware:
    """In a heading, a caption or --hardware."""
    text = re.sub(r"\]\([^)]*\)|https?://\S+|`[^`]*`|(?i:nvidia|amd)/(?=[A-Za-z]+[-\d])", " ", words[:500])
    text = text.lower()
    platforms = {name for name, pattern in _MAKERS.items() if _find(pattern, text)}
    families, cards = set(), set()
    for platform, known in _CARDS.items():
        for family, pattern in known.items():
            if found := _find(f"{family}|{pattern}", text):
                platforms.add(platform)
                families.add(family)
                cards |= {re.sub(r"\W", "_", card).removeprefix("ascend") for card in found} - {family}
    return Hardware(frozenset(platforms), frozenset(families), frozenset(cards))


def of_image(image: str) -> Hardware:
    """vllm-ascend has one build for each family, and that for A2 has no suffix."""
    if not (tag := re.search(r"vllm-ascend:(?:v\d|\W)(.*)", image)):
        return shown_by(image)
    return Hardware(frozenset(["ascend"]), named_in(tag[1]).families or frozenset(["a2"]))


def shown_by(evidence: str) -> Hardware:
    """By images, Docker's options, variables and flags."""
    if foreign := [name for name, signs in _FOREIGN_SIGNS.items() if re.search(signs, evidence)]:
        return only(foreign[0])
    kinds = {name: platform_called(name) for name in NAMES}
    sure = [name for name, kind in kinds.items() if kind.sure_signs and re.search(kind.sure_signs, evidence)]
    return Hardware(frozenset(sure or [name for name in kinds if re.search(kinds[name].signs, evidence)]))


def generations(platform: str) -> list[str]:
    return list(_CARDS[platform])


def _find(pattern: str, text: str) -> list[str]:
    # A count may be glued on, as in 8xH200.
    return re.findall(rf"(?:(?<![a-z0-9])|(?<=\dx))(?:{pattern})(?=s?(?![a-z0-9])|x\d)", text)


def _meet(one: frozenset[str], other: frozenset[str]) -> bool:
    return not one or not other or not one.isdisjoint(other)
