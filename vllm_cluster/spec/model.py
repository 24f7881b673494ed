"""The weights: where they are, where they come from, and edits to their JSON files."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, model_validator

from .flags import plain_json
from .values import AbsolutePath, Revision, Section, Text, Word, matching

JsonFileName = Annotated[str, matching(r"[^/]+\.json", "Name a JSON file at the top of the model's folder.")]
AdapterName = Annotated[Text, matching(r"[^\x00-\x1f\x7f]+", "Write the adapter's name on one line.")]


class Source(Section):
    hub: Literal["huggingface", "modelscope"] = "huggingface"
    """The hub to download from."""
    repo: Word
    """The repository, such as `deepseek-ai/DeepSeek-R1`."""
    revision: Revision | None = None
    """A branch, tag or commit, in quotes if it reads as a number. Default: the hub's main branch."""
    endpoint: Annotated[str, matching(r"https?://[^\s@]+", "Write a URL, without a password.")] | None = None
    """The URL of a mirror of the hub."""


class Adapter(Section):
    path: AbsolutePath
    """The adapter's folder. The path alone will do, in place of this map."""
    source: Source | None = None
    """Where to download the adapter when no host has it."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value


class Model(Section):
    path: AbsolutePath
    """The folder of the weights. Hosts that lack them get a copy from one that has them."""
    name: Text | None = None
    """The name that clients ask for. Default: the folder's name."""
    task: Literal["generate", "embed", "rerank"] = "generate"
    """What the model does. This decides which kind of request tests it."""
    source: Source | None = None
    """Where to download the weights when no host has them."""
    from_host: Text | None = None
    """The host whose copy is right when hosts differ. It also does any download."""
    overwrite: bool = False
    """Your consent to replace files that are damaged, or that differ from those on `fromHost`."""
    encrypt: bool = False
    """Encrypt copies between hosts with TLS: those of the weights, and those of the image too."""
    patches: dict[JsonFileName, Annotated[dict[str, Any], AfterValidator(plain_json)]] = {}
    """[Values to change](weights.md#your-files) in the model's JSON files, by file name.
    vLLM sees changed copies, and your files stay as they are."""
    adapters: dict[AdapterName, Adapter] = {}
    """[LoRA adapters](weights.md#lora-adapters), by the name that clients ask for."""

    @property
    def served_name(self) -> str:
        return self.name or self.path.rsplit("/", 1)[-1]

    @property
    def names(self) -> list[str]:
        """All that clients can ask for."""
        return [self.served_name, *sorted(self.adapters)]
