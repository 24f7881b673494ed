"""Turns scripts, articles, Compose files and recipes into a stack file. It never runs any of them."""

from collections.abc import Sequence

from .assemble import assemble
from .files import Source, read_source, take_in
from .found import Found
from .notes import ImportRefused, Notes
from .options import Options
from .output import stack_text

__all__ = ["ImportRefused", "Notes", "Options", "Source", "import_stack", "read_source"]


def import_stack(sources: Sequence[Source], options: Options, notes: Notes) -> str:
    """The text of a valid stack file. Raises ImportRefused with all that the user must still say."""
    found = Found()
    take_in(sources, options, found, notes)
    config = assemble(found, options, notes)
    return stack_text(config, [source.name for source in sources])
