"""Takes one of a page's launches, by the user's options, and says which."""

import json
import re
from collections.abc import Callable
from typing import NoReturn

from ..spec.derived import DERIVED_FLAGS, SECRET_FLAGS
from .hardware import Hardware
from .launches import Launch
from .notes import ImportRefused, Notes
from .options import Options
from .unsupported import unsupported
from .values import is_placeholder

_ASIDE = re.compile(r"(?i)troubleshoot|faq|known (issue|limit)|benchmark|evaluation|\btips\b|^Q\d*:|常见问题")
_MOST_LISTED = 30


def choose(launches: list[Launch], options: Options, notes: Notes) -> Launch:
    if options.launches:
        return _named(launches, options, notes)
    fitting = _for_the_hosts(_for_the_platform(launches, options), launches, options)
    for is_better in _preferences(options):
        fitting = [launch for launch in fitting if is_better(launch)] or fitting
    chosen = fitting[-1]
    if len(launches) > 1:
        why = (
            "the last of those that fit your options best" if fitting[1:] else "which fits your options best"
        )
        text = f"launch {chosen.number} of {len(launches)}, {why}. --launch N takes another:"
        notes.add("chosen", "\n".join([text, *listing(launches, chosen)]))
        if chosen.hardware.families and not options.wanted.families:
            notes.add(
                "check", f"this launch is written for {chosen.hardware}. --hardware chooses by your cards"
            )
    return chosen


def listing(launches: list[Launch], chosen: Launch | None = None) -> list[str]:
    shown = [one for one in launches if one.number <= _MOST_LISTED or one is chosen]
    more = [f"  and {len(launches) - len(shown)} more"] if len(shown) < len(launches) else []
    return [f"{'*' if one is chosen else ' '} {one}" for one in shown] + more


def _refuse(cause: str, launches: list[Launch]) -> NoReturn:
    raise ImportRefused("\n".join([cause, *listing(launches)]))


def _named(launches: list[Launch], options: Options, notes: Notes) -> Launch:
    numbers = list(dict.fromkeys(options.launches))
    if not all(1 <= number <= len(launches) for number in numbers):
        _refuse("--launch names no launch of the input. It has these:", launches)
    chosen = Launch(numbers[0], [server for number in numbers for server in launches[number - 1].servers])
    if not Hardware(chosen.hardware.platforms).fits(options.wanted):
        notes.add(
            "check", f"the launch is written for {chosen.hardware} cards. Go through its flags and variables"
        )
    return chosen


def _for_the_platform(launches: list[Launch], options: Options) -> list[Launch]:
    if options.hardware and not options.cards.platforms and len(launches) > 1:
        _refuse(
            f"--hardware {options.hardware} is no card that import knows. Pass --launch N instead:", launches
        )
    # An image only hints at the cards, where --hardware names them.
    wanted = options.wanted if options.cards.families else Hardware(options.wanted.platforms)
    ours = [launch for launch in launches if not launch.hardware.is_foreign]
    advice = "To carry one over all the same, pass --launch N with --platform and --image:"
    if not ours:
        makers = ", ".join(sorted({name for launch in launches for name in launch.hardware.platforms}))
        _refuse(f"The input is for {makers} cards: neither NVIDIA nor Ascend. {advice}", launches)
    fitting = [launch for launch in ours if launch.hardware.fits(wanted)]
    # A lone command with no heading that names its cards goes where the user says.
    if not fitting and len(launches) == 1 and not ours[0].servers[0].head.label.platforms:
        return ours
    if not fitting:
        _refuse(f"No launch of the input is for {wanted}. {advice}", launches)
    return fitting


def _for_the_hosts(fitting: list[Launch], launches: list[Launch], options: Options) -> list[Launch]:
    count = len(options.hosts)
    if not count or len(launches) == 1:
        return fitting
    stated = [launch for launch in fitting if count in launch.host_counts()]
    unstated = [launch for launch in fitting if not launch.host_counts()]
    likely = [launch for launch in unstated if launch.servers[0].spans_hosts == (count > 1)]
    if count == 1:
        stated = [launch for launch in fitting if launch in stated or launch in likely]
    # A page that has launches for several hosts does not mean its others to be spread.
    may_spread = count > 1 and not any(one.spans_hosts for launch in fitting for one in launch.servers)
    if found := stated or likely or (fitting if options.parallel else unstated if may_spread else []):
        return found
    advice = "Pass as many --hosts as one needs, or --launch N to spread that one over yours:"
    _refuse(f"No launch of the input is written for {count} host(s). {advice}", launches)


def _preferences(options: Options) -> list[Callable[[Launch], object]]:
    """The weightiest first. One that no launch meets is passed over."""
    wanted, cards = options.wanted, options.cards
    return [
        lambda launch: wanted.platforms or launch.hardware.platform != "cpu",
        lambda launch: not launch.servers[0].lacks_head,
        lambda launch: options.model and _name(options.model) in (_name(one.model) for one in launch.servers),
        lambda launch: all(launch.servers[0].size(kind) == size for kind, size in options.parallel.items()),
        lambda launch: launch.hardware.fits(wanted),
        lambda launch: len(options.hosts) != 1 or _fits_one_host(launch, wanted),
        lambda launch: not unsupported(launch, wanted.platform or launch.hardware.platform),
        lambda launch: launch.servers[0].head.block.language is not None,
        lambda launch: (
            not any(_ASIDE.search(one.text) for one in launch.servers[0].head.block.titles if one.level > 1)
        ),
        lambda launch: launch.hardware.cards & cards.cards,
        lambda launch: launch.hardware.families & cards.families,
        lambda launch: _is_complete(launch, options),
    ]


def _fits_one_host(launch: Launch, wanted: Hardware) -> bool:
    return launch.servers[0].world <= launch.hardware.refined(wanted).most_cards


def _name(model: str) -> str:
    return model.rstrip("/").rpartition("/")[2].lower()


def _is_complete(launch: Launch, options: Options) -> bool:
    """It needs no value that the user has not given."""

    def is_needed(name: str) -> bool:
        return name not in SECRET_FLAGS and "hosts" not in DERIVED_FLAGS.get(name, "") and name != "model"

    return all(
        (options.model or (server.model and not is_placeholder(server.model)))
        and not any(
            is_placeholder(json.dumps(value, ensure_ascii=False).strip('"'))
            for name, value in server.flags.items()
            if is_needed(name)
        )
        for server in launch.servers
    )
