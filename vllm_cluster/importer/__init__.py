"""Turns scripts, articles, Compose files and recipes into a stack file. It never runs any of them."""

from collections.abc import Sequence

from .assemble import assemble
from .choice import choose, listing
from .config_file import take_in_config
from .files import Source, read_source, take_in
from .found import Found
from .launches import launches_of
from .notes import ImportRefused, Notes
from .options import Options
from .output import stack_text
from .relevance import keep_notes_of
from .servers import servers_of

__all__ = ["ImportRefused", "Notes", "Options", "Source", "import_stack", "read_source"]


def import_stack(sources: Sequence[Source], options: Options, notes: Notes) -> str:
    """The text of a valid stack file. Raises ImportRefused with all that the user must still say."""
    found = Found()
    take_in(sources, options, found, notes)
    for command in found.serves:
        take_in_config(command, found, notes)
    launches = launches_of(servers_of(found, options))
    if not launches:
        raise _nothing_to_serve(found, notes)
    launch = choose(launches, options, notes)
    keep_notes_of(launch, found, notes)
    try:
        return stack_text(assemble(launch, found, options, notes), [source.name for source in sources])
    except ImportRefused as refusal:
        others = [
            f"That is for launch {launch.number}. --launch N takes another:",
            *listing(launches, launch),
        ]
        raise ImportRefused("\n".join([str(refusal), *(others if launches[1:] else [])])) from None


def _nothing_to_serve(found: Found, notes: Notes) -> ImportRefused:
    if found.serves:
        return ImportRefused(
            f"{found.serves[0].place}: this is a fragment of a command. Write out what `...` leaves out."
        )
    notes.refuse_if_asked()
    ray = " It starts Ray, but the command that serves is missing." if found.rays else ""
    return ImportRefused(f"No `vllm serve` command was found.{ray} Add it, or name the file that has it too.")
