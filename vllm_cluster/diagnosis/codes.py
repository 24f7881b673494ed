"""The vendors' error codes. codes.json sorts them into families, each of which is a signature."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from .signatures import data

CANN_CODE = r"\b(E[1-9A-Z]\d{4})(?=[:)\[])"


class Code(NamedTuple):
    family: str
    meaning: str  # a sentence
    position: int
    wraps: bool


@dataclass(frozen=True)
class Scheme:
    name: str  # its key in codes.json
    label: str
    marks: tuple[str, ...]  # a line has one of these, which is quicker to find than the pattern
    pattern: str
    wraps: bool = False  # its library gives the reason in another line

    @property
    def families(self) -> Mapping[str, Mapping[str, str]]:
        """By family: codes, separated by spaces, and their meaning. A `*` stands for any ending."""
        families: Mapping[str, Mapping[str, str]] = data("codes")[self.name]["families"]
        return families

    @property
    def words(self) -> Mapping[str, str]:
        """The texts that programs print in place of a number."""
        words: Mapping[str, str] = data("codes")[self.name].get("words", {})
        return words

    def is_in(self, text: str) -> bool:
        return any(mark in text for mark in self.marks)

    def find(self, message: str) -> Iterator[Code]:
        positions: dict[str, int] = {}
        for hit in re.finditer(self.pattern, message):
            positions.setdefault(hit[1], hit.start())
        for text, number in self.words.items():
            if text in message:
                positions.setdefault(number, message.index(text))
        for number, position in positions.items():
            if entry := self._entry(number):
                yield Code(entry[0], f"{self.label} {number} means that {entry[1]}.", position, self.wraps)

    def _entry(self, number: str) -> tuple[str, str] | None:
        keys = [number, *(f"{number[:length]}*" for length in (2, 1, 0))]
        return next(filter(None, map(_table(self).get, keys)), None)


# Of two codes on one line, the earlier scheme's wins, unless its family only wraps other errors.
SCHEMES = (
    Scheme("Xid", "Xid", ("Xid",), r"\bXid \([^)]{1,40}\): ([1-9]\d{0,2})\b"),
    Scheme(
        "RDMA",
        "RDMA completion status",
        ("Got completion", "IBV_WC_", "retry count", "protection error", "access error", "Flushed Error"),
        r"Got completion.{0,120}? with (?:error |status=(?:\w{1,30}\()?)([1-9]\d?)\b",
    ),
    Scheme(
        "CANN",
        "CANN's code",
        ("(E", "E1", "E2", "E3", "E4", "EC", "EE", "EH", "EI", "EJ", "EL", "EZ"),
        CANN_CODE,
        wraps=True,
    ),
    Scheme(
        "ACL",
        "ACL error",
        ("rror code", "runtime result", "ErrCode", "retCode", ", ret", " exception", "SUSPECT REMOTE"),
        r"(?:rror code|runtime result|ErrCode|retCode|, ret)(?: is|:| ?=)? ?([1-5][06]\d{4})\b",
        wraps=True,
    ),
    Scheme(
        "HCCL",
        "HCCL error",
        ("HCCL",),
        r"HCCL (?:function )?error.{0,300}?error code is ([1-9]\d?)\b",
        wraps=True,
    ),
    Scheme("NCCL", "NCCL error", ("NCCL error", "NCCL Error", "nccl"), r"NCCL Error ([1-9])\b", wraps=True),
    Scheme(
        "CUDA",
        "CUDA error",
        ("CUDA", "Cuda", "cudaError"),
        r"(?:error\? Error|Cuda failure|CUDA (?:[Ee]rror|failure)(?: code)?:?) ([1-9]\d{0,2})\b",
    ),
)


@cache
def _table(scheme: Scheme) -> Mapping[str, tuple[str, str]]:
    return {
        code: (family, meaning)
        for family, meanings in scheme.families.items()
        for codes, meaning in meanings.items()
        for code in codes.split()
    }


def codes_in(text: str, schemes: tuple[Scheme, ...] = SCHEMES) -> list[Code]:
    return [code for scheme in schemes if scheme.is_in(text) for code in scheme.find(text)]
