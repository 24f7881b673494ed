"""What every kind of input is read into."""

from dataclasses import dataclass, field
from functools import cached_property

from ..contract.launch import Flags
from .hardware import Hardware, of_image, shown_by
from .notes import Place
from .outline import Block, hardware_in


@dataclass(eq=False)
class Container:
    place: Place
    image: str
    options: list[tuple[str, str]] = field(default_factory=list)
    """`docker run` options by long name, less the variables."""
    env: dict[str, str] = field(default_factory=dict)
    login: str | None = None
    block: Block = field(default_factory=lambda: Block(Place("")))
    is_idle: bool = True
    """It starts no server itself, so a bare command of the page may be meant for it."""

    def values(self, option: str) -> list[str]:
        return [value for name, value in self.options if name == option]

    def value(self, option: str) -> str | None:
        return next(reversed(self.values(option)), None)

    @property
    def runs_engine(self) -> bool:
        """Tells it from the proxy or web UI of the same article."""
        uses_cards = any(self.values(option) for option in ("gpus", "device", "runtime"))
        return "vllm" in self.image.lower() or (uses_cards and "webui" not in self.image)

    @cached_property
    def hardware(self) -> Hardware:
        shown = shown_by(str([self.image, self.options]))
        built = of_image(self.image) if not self.block.hardware.families else Hardware()
        return self.block.hardware.refined(built).refined(shown)


@dataclass(eq=False)
class Command:
    """One `vllm serve` or `ray start`."""

    place: Place
    flags: Flags
    env: dict[str, str]
    container: Container | None
    login: str | None = None
    block: Block = field(default_factory=lambda: Block(Place("")))
    captions: tuple[str, ...] = ()
    """The comments or sentences that lead up to it."""
    lines: range = range(0)
    """Those of its block that are about it alone."""
    in_background: bool = False
    is_fragment: bool = False
    """It stands for part of a command, as `vllm serve ... --flag` does."""
    setups: tuple["Setup", ...] = ()

    @cached_property
    def label(self) -> Hardware:
        """What the page says that it is for."""
        hardware = self.block.hardware
        for caption in self.captions:
            hardware = hardware.refined(hardware_in(caption))
        return hardware

    @property
    def headings(self) -> list[str]:
        """The words above it, the nearest first."""
        return [
            *reversed(self.captions),
            self.block.lead,
            *(title.text for title in self.block.titles[::-1][:1]),
        ]


@dataclass(eq=False)
class Setup:
    """Variables that are set apart from any launch, and may be meant for those after them."""

    block: Block
    values: dict[str, str]
    exported: dict[str, str]
    serves_before: int
    is_consumed: bool = False
    """They were for another program, such as a benchmark."""

    @cached_property
    def hardware(self) -> Hardware:
        """That which only these variables' names show."""
        return shown_by(str(self.exported))


@dataclass
class Found:
    containers: list[Container] = field(default_factory=list)
    serves: list[Command] = field(default_factory=list)
    rays: list[Command] = field(default_factory=list)
    setups: list[Setup] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    others: list[tuple[Block, list[str]]] = field(default_factory=list)
    """The commands that launch nothing, with their variables filled in."""
    files: dict[str, str] = field(default_factory=dict)
    """YAML that the input shows or includes, by file name."""
    used_variables: set[str] = field(default_factory=set)
    """Names that the text itself expands, which makes them helpers of the script."""
    cards_per_host: int | None = None
