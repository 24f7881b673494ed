"""The preflight step, and what it remembers of an image."""

from __future__ import annotations

from dataclasses import field
from typing import Any, Dict

from .codec import unless_used
from .container import Container
from .files import File
from .findings import Finding
from .frozen import frozen
from .launch import Flags, Model
from .target import Target

ModelConfig = Dict[str, Any]
"""A model's config.json, or another of its JSON files."""
FIRST = "first"
"""The step's argument that lets a start go ahead before the image's vLLM is asked."""
UNCHECKED = File("preflight/unchecked.json", Dict[str, str])
"""An image that the last preflight could not ask, and why."""


@frozen
class Host(Target):
    weights: str
    cards: list[int]
    container: Container
    flags: Flags | None
    env: dict[str, str]
    adapters: dict[str, str] | None = unless_used(None)
    """Their folders on this host, by name."""
    judged_env: dict[str, str] | None = unless_used(None)
    """Variables that checks read, and that do not bear on the image's answers."""


@frozen
class Request:
    platform: str
    model: Model
    ray: bool
    waive: list[str]
    hosts: list[Host]


@frozen
class ModelFolder:
    config: ModelConfig | None
    tokenizer_class: str | None
    files: list[str]
    weight_bytes: int | None
    findings: list[Finding]
    pools: bool = False
    """Its modules.json has a pooling step."""
    lacks_pooling: str | None = None
    """A missing file, without which vLLM would guess how to pool."""


@frozen
class TrialStart:
    files: list[str] | None
    """Those of the model that the container could open. None if it did not run."""
    image_env: dict[str, str]
    findings: list[Finding]


@frozen
class Option:
    nargs: Any = None
    choices: list[str] | None = None
    takes: list[str] = field(default_factory=list)
    hint: str | None = None
    reads_false: bool = False


@frozen
class ImageFacts:
    """As in_image.py prints them. What it could not learn is None."""

    vllm: str | None = None
    ray: str | None = None
    transformers: str | None = None
    options: dict[str, Option] | None = None
    architectures: list[str] | None = None
    model_types: list[str] | None = None
    rank_header: bool | None = None


@frozen
class ImageCache:
    facts: ImageFacts | None = None
    accepted: list[str] = field(default_factory=list)
    """Flags that the image's parser took, each as a JSON list of words."""


@frozen
class ImageReport:
    facts: ImageFacts | None
    refused: dict[str, list[str]]
    trouble: str | None
    """Why the image could not answer."""


@frozen
class Recalled:
    identity: str
    """Of the image that the tag names on this host."""
    report: ImageReport
    """Without facts if no preflight has asked it here."""


@frozen
class Postponed:
    """What the endpoint step needs to finish a preflight."""

    request: Request
    model: ModelFolder


POSTPONED = File("postponed.json", Postponed)
