"""The weights: where they are, where they come from, and edits to their JSON files."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from .flags import plain_json
from .values import AbsolutePath, Revision, Section, Text, Word, matching

JsonFileName = Annotated[str, matching(r"[^/]+\.json", "Name a JSON file at the top of the model's folder.")]


class Source(Section):
    hub: Literal["huggingface", "modelscope"] = "huggingface"
    """The hub to download from."""
    repo: Word
    """The repository, such as `deepseek-ai/DeepSeek-R1`."""
    revision: Revision | None = None
    """A branch, tag or commit, in quotes if it reads as a number. Default: the hub's main branch."""
    endpoint: Annotated[str, matching(r"https?://[^\s@]+", "Write a URL, without a password.")] | None = None
    """The URL of a mirror of the hub."""


class Model(Section):
    path: AbsolutePath
    """The folder of the weights. Hosts that lack them get a copy from one that has them."""
    name: Text | None = None
    """The name that clients ask for. Default: the folder's name."""
    task: Literal["generate", "embed", "rerank"] = "generate"
    """What the model does, and so the route on which it is probed."""
    source: Source | None = None
    """Where to download the weights when no host has them."""
    from_host: Text | None = None
    """The host whose copy is right when hosts differ."""
    overwrite: bool = False
    """Your consent to replace files that are damaged or differ from the source's."""
    encrypt: bool = False
    """Encrypt copies between hosts with TLS: those of the weights, and those of the image too."""
    patches: dict[JsonFileName, Annotated[dict[str, Any], AfterValidator(plain_json)]] = {}
    """JSON merge patches by file name. The engine sees patched copies; your files stay as they are."""

    @property
    def served_name(self) -> str:
        return self.name or self.path.rsplit("/", 1)[-1]

    @property
    def names(self) -> list[str]:
        """All that clients can ask for."""
        return [self.served_name]
