"""Reads each input, and hands it to the reader of its kind."""

import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..spec.limits import MAX_FILE_BYTES
from ..spec.text import encoding_of
from ..spec.values import Document
from .compose import read_compose
from .documents import parsed
from .found import Found
from .model_recipe import read_model_recipe
from .notes import ImportRefused, Notes, Place
from .options import Options
from .outline import Block
from .page import Page
from .repair import COLOUR_CODES
from .script import Reader
from .spark_recipe import read_spark_recipe, with_base
from .words import UNKNOWN

_YAML_KEY = re.compile(
    r"""^(services|recipe_version|variants|include|container)\s*:|\A\s*\{\s*"\w+":""", re.M
)


class Source(NamedTuple):
    name: str
    text: str


def read_source(path: Path) -> Source:
    """`-` is standard input."""
    name = "stdin" if str(path) == "-" else path.name
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ImportRefused(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    if len(data) > MAX_FILE_BYTES:
        raise ImportRefused(f"{path}: larger than {MAX_FILE_BYTES} bytes. Keep only the commands.")
    text = _decoded(data)
    if text is None or "\0" in text:
        raise ImportRefused(f"{path}: this is not text. Save the commands as a UTF-8 text file.")
    return Source(name, text)


def _decoded(data: bytes) -> str | None:
    encodings = [encoding_of(data)]
    if encodings != ["utf-16"]:
        # Windows saves Chinese as GBK, where non-ASCII bytes come in pairs; a Western dash stands alone.
        is_western = re.search(rb"(?<![\x80-\xff])[\x91-\x97\xa0](?![\x80-\xff])", data)
        encodings += ["cp1252", "gb18030"] if is_western else ["gb18030", "cp1252"]
    for encoding in encodings:
        with suppress(UnicodeError):
            return data.decode(encoding)
    return None


def take_in(sources: Sequence[Source], options: Options, found: Found, notes: Notes) -> None:
    reader = Reader(options, found, notes)
    page = Page(reader)
    recipe: Document | None = None
    for name, raw in sources:
        text, place = re.sub(r"\r+\n?", "\n", raw).replace(UNKNOWN, "").lstrip("\ufeff"), Place(name)
        text, colours = COLOUR_CODES.subn("", text)
        if colours:
            notes.add("repaired", "a terminal's colour codes", place)
        document = _document(name, text)
        if document is None:
            page.read(text, name)
        elif "services" in document:
            reader.block = Block(place)
            read_compose(document, place, reader)
        elif isinstance(document.get("model"), dict):
            read_model_recipe(document, place, reader)
        elif any(re.search(rf"--config[ =]\S*{re.escape(name)}", other.text) for other in sources):
            found.files[name] = text
        elif "model" in document or "command" in document or "include" in document:
            recipe, recipe_place = with_base(document, recipe, place), place
        else:
            raise ImportRefused(f"{name}: this YAML is no Compose file and no recipe. See docs/import.md.")
    if recipe:
        read_spark_recipe(recipe, recipe_place, options, reader)


def _document(name: str, text: str) -> Document | None:
    """The YAML of a Compose file or recipe. None for shell or prose."""
    is_named = name.lower().endswith((".yaml", ".yml", ".json"))
    if (whole := re.fullmatch(r"\s*```\w*\n(.*)\n```\s*", text, re.S)) and "\n```" not in whole[1]:
        text = whole[1]
    if not is_named and (not _YAML_KEY.search(text) or re.search("(?m)^```", text)):
        return None
    try:
        return parsed(text, Place(name))
    except ImportRefused:
        if is_named or not re.search(r"(?m)^(docker run|vllm serve)", text):
            raise
        return None
