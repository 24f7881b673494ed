"""Where a page says that the weights come from: a download command, or a link to a hub."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..contract.launch import Flags
from ..spec.values import Document
from .found import Found
from .notes import Notes

_NAME = r"[A-Za-z0-9][\w.-]*/[\w.-]*\w"
_LINK = re.compile(
    rf"https?://(?:www\.)?(?:(?P<modelscope>modelscope\.(?:cn|ai))/(?:models/)?|huggingface\.co/|hf-mirror\.com/)"
    rf"(?!(?:datasets|docs|spaces|blog|collections|papers|settings|organization|studios)/)(?P<repo>{_NAME})",
    re.ASCII,
)
_HUBS = {"hf": "huggingface", "huggingface-cli": "huggingface", "modelscope": "modelscope"}
_QUANTISED = r"w\d+a\d+|fp[48]|int[48]|awq|gptq"
_MOST_NAMED = 3


class Stated(NamedTuple):
    hub: str
    repo: str
    folder: str = ""


def is_named_like(path: str, repository: str) -> bool:
    """Whether a folder, or the one above it, has the repository's name and no other size or precision."""
    name = repository.rpartition("/")[2]
    folders = path.rstrip("/").split("/")[-2:]
    return _letters(name) in map(_letters, folders) and _traits(folders[-1]) <= _traits(name)


def stated_source(
    source: Document | None, paths: list[str], flags: Flags, found: Found, notes: Notes
) -> Document | None:
    """`source` is the one that the command itself gives."""
    stated = list(dict.fromkeys(_stated(found)))
    if source:
        hubs = {one.hub for one in stated if one.repo.lower() == source["repo"].lower()}
        if hubs == {"modelscope"} and not source["hub"] and not source["endpoint"]:
            notes.add(
                "check", f"the page has {source['repo']} on ModelScope only, so it is downloaded from there"
            )
            return source | {"hub": "modelscope"}
        return source
    fitting = [one for one in stated if one.folder and one.folder in (path.rstrip("/") for path in paths)]
    fitting = fitting or [one for one in stated if any(is_named_like(path, one.repo) for path in paths)]
    if flags.get("quantization") == "ascend":
        # That needs converted weights, whatever the folder is called.
        fitting = [one for one in fitting if one.folder or re.search(_QUANTISED, one.repo, re.I)]
    if len({one.repo.lower() for one in fitting}) == 1:
        hub, repo, _ = fitting[0]
        notes.add(
            "check", f"model.source is {repo}, as the page says. It is used only if no host has the weights"
        )
        return {"hub": hub if hub != "huggingface" else None, "repo": repo}
    if others := fitting or stated:
        named = " or ".join(f"{{hub: {one.hub}, repo: {one.repo}}}" for one in others[:_MOST_NAMED])
        problem = f"the page's links are not clearly the weights in {paths[0]}, so there is no model.source"
        notes.add("check", f"{problem}. Put the weights on one host, or set it if this is right: {named}")
    return None


def _stated(found: Found) -> Iterator[Stated]:
    for _, (program, *words) in found.others:
        repos = [word for word in words[:3] if re.fullmatch(_NAME, word)]
        if program in _HUBS and words[:1] == ["download"] and repos:
            folder = re.search(r"--local[-_]dir[= ](\S+)", " ".join(words))
            yield Stated(_HUBS[program], repos[0], folder[1].rstrip("/") if folder else "")
    for block in found.blocks:
        for link in _LINK.finditer(block.text):
            yield Stated(
                "modelscope" if link["modelscope"] else "huggingface", link["repo"].removesuffix(".git")
            )


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _traits(name: str) -> set[str]:
    return set(re.findall(rf"\d+b(?![a-z])|{_QUANTISED}", name.lower()))
