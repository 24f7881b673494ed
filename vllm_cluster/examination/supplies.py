"""Whether the images and the models can be had from anywhere, and stored."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ..agent.images import obtain, sources
from ..agent.weights import incoming, inspect, route
from ..contract import images, weights
from ..contract.findings import Finding
from ..contract.target import Target
from ..plan import Plan, StackPlan, router
from ..plan.requests import shared
from ..plan.sharing import by_image, by_weights
from ..remote import Fleet
from ..steps.findings import with_waivers
from ..steps.images import is_id
from .fleets import answering
from .own_keys import with_own_keys
from .result import Result, merged, result_of

IMAGE, MODEL_SOURCE, MODEL_FOLDER = "image", "model-source", "model-folder"
UNKNOWN = Finding("", "", "skipped")
"""The hosts that could tell do not answer."""
_Problems = dict[str, list[str]]
"""What each host that answered lacks of a model or an adapter."""


def examine(stack: StackPlan, plans: Sequence[Plan], with_routers: bool) -> Result:
    """What the hosts of `plans` lack may come from those of any other group."""
    of_images = [one for one in by_image(stack.active) if any(plan in plans for plan in one)]
    of_models = [one for one in by_weights(stack.active) if any(plan in plans for plan in one)]
    routers = stack.routers if with_routers else []
    places = [*routers, *(node for one in (*of_images, *of_models) for plan in one for node in plan.nodes)]
    results: list[Result] = []

    def add(check: str, verdict: Finding | None, hosts: Sequence[str], plan: Plan | None = None) -> None:
        judged = [host for host in hosts if host in reached and verdict != UNKNOWN]
        found = [replace(verdict, host=host) for host in judged] if verdict else []
        found = with_waivers(with_own_keys(stack, plan, found) if plan else found, stack.spec.checks.waive)
        results.append(result_of(found, [check], {host: [] if host in judged else [check] for host in hosts}))

    def add_to_groups(check: str, verdict: Finding | None, sharing: list[Plan]) -> None:
        for plan in (plan for plan in sharing if plan in plans):
            add(check, verdict, [node.name for node in plan.nodes], plan)

    with answering({place.name: Target(*place.target) for place in places}.values()) as fleet:
        reached = {host.name for host in fleet}
        for sharing in of_images:
            add_to_groups(IMAGE, of_image(shared.images_request(sharing), images.ENGINE_KEY, fleet), sharing)
        for key, wanted in router.prepare_request(stack).images.items() if routers else ():
            add(IMAGE, of_image(wanted, key, fleet), [place.name for place in routers])
        for sharing in of_models:
            model = shared.weights_request(sharing)
            problems = _problems(inspect.problems, _paths(model), fleet)
            for verdict in _of_downloads(model, problems, fleet):
                add_to_groups(MODEL_SOURCE, verdict, sharing)
            of_hosts = _of_folders(model, problems, fleet)
            for plan in (plan for plan in sharing if plan in plans):
                for node in plan.nodes:
                    add(MODEL_FOLDER, of_hosts.get(node.name), [node.name], plan)
    return merged(results)


def of_image(wanted: images.Request, key: str, fleet: Fleet[Target]) -> Finding | None:
    names = [host.name for host in wanted.hosts]
    asked = Fleet(host for host in fleet if host.name in names)
    held, _ = asked.attempt(lambda host: host.call(sources.held, wanted.image))
    holders = [name for name, identity in held.items() if identity]
    if len({held[name] for name in holders}) > 1:
        return Finding(
            IMAGE,
            f"{wanted.image} is not the same image on {', '.join(holders)}. Run `docker rmi --force "
            f"{wanted.image}` on the hosts where it is wrong: `up` gives them that of the others.",
        )
    if holders or not held:
        return None if holders else UNKNOWN
    level, outlook = _obtaining(wanted, key, Fleet(host for host in asked if host.name in held))
    who = "no host has"
    if len(held) < len(names):
        level, who = "warning", "of the hosts that can say, none has"
    keys = [key, images.archive_key(key), "container.registryUser", "container.mirror"]
    return Finding(IMAGE, f"{who} the image {wanted.image}{outlook}", level, keys=keys)


def _obtaining(wanted: images.Request, key: str, fleet: Fleet[Target]) -> tuple[str, str]:
    """As the images step would try. The text goes on from "no host has the image"."""
    archive, archive_key = wanted.archive, images.archive_key(key)
    if archive and "@" not in wanted.image:
        if any(fleet.attempt(lambda host: host.call(obtain.has_archive, archive))[0].values()):
            return "warning", f". `up` loads it from {archive}."
        return "error", f", or the file {archive}. Copy that to one host, or correct {archive_key}."
    if is_id(wanted.image):
        return "error", f", and an id cannot be pulled. Load it on one host, or set {archive_key}."
    reference = obtain.reference_of(wanted.image, wanted.mirror)

    def refusals(hosts: Fleet[Target]) -> list[str | None]:
        said, _ = hosts.attempt(
            lambda host: host.call(sources.why_no_pull, reference, bool(wanted.registry_user))
        )
        return [said.get(host.name) for host in hosts]

    # One host first, since registries count their requests.
    [why] = refusals(Fleet([fleet.head]))
    if not why or not all(refusals(Fleet(fleet.sessions[1:]))):
        return "warning", f". `up` pulls {reference if wanted.mirror else 'it'}."
    return "error", (
        f", and none can pull it: {why.rstrip('.')}. Check {key}, and container.registryUser for a "
        f"private one. Without a route, load it on one host, or set {archive_key} or container.mirror."
    )


def _paths(wanted: weights.Request) -> dict[str, str]:
    return {host.name: host.path for host in wanted.hosts}


def _problems(judge: Callable[[str], list[str]], paths: dict[str, str], fleet: Fleet[Target]) -> _Problems:
    asked = Fleet(host for host in fleet if host.name in paths)
    return asked.attempt(lambda host: host.call(judge, paths[host.name]))[0]


def _of_folders(wanted: weights.Request, problems: _Problems, fleet: Fleet[Target]) -> dict[str, Finding]:
    """By host, for those that must be given the model."""
    paths = _paths(wanted)
    has_copy, downloader = not all(problems.values()), wanted.from_host or wanted.hosts[0].name
    lacking = Fleet(host for host in fleet if problems.get(host.name) and (has_copy or wanted.download))
    places, _ = lacking.attempt(lambda host: host.call(incoming.unwritable_place, paths[host.name]))
    return {
        name: Finding(
            MODEL_FOLDER,
            f"it needs the model in {paths[name]}, and this login cannot write to {place}. "
            "Let it, or set hosts[].modelPath.",
            # A download may reach the others through a file system that they share.
            "error" if has_copy or name == downloader else "warning",
            keys=["hosts[].modelPath"],
        )
        for name, place in places.items()
        if place
    }


def _of_downloads(
    wanted: weights.Request, problems: _Problems, fleet: Fleet[Target]
) -> Iterator[Finding | None]:
    """For the model, of which `problems` tells, and for each adapter, if it has a source."""
    names = [wanted.from_host] if wanted.from_host else list(_paths(wanted))
    if wanted.download:
        own = {name: found for name, found in problems.items() if name in names}
        yield _of_download(wanted, wanted.download, names, own, fleet)
    for adapter in wanted.adapters:
        if adapter.download:
            paths = {
                host.name: (host.adapters or {})[adapter.name] for host in wanted.hosts if host.name in names
            }
            own = _problems(inspect.adapter_problems, paths, fleet)
            yield _of_download(wanted, adapter.download, names, own, fleet, adapter.name)


def _of_download(
    wanted: weights.Request,
    download: weights.Download,
    names: list[str],
    problems: _Problems,
    fleet: Fleet[Target],
    adapter: str = "",
) -> Finding | None:
    """`names` are the hosts whose copy would do. The first would download it."""
    if not all(problems.values()):
        return None
    if names[0] not in problems:
        return UNKNOWN
    what, key = (f"adapter {adapter}", f"model.adapters.{adapter}") if adapter else ("model", "model")
    keys = ["model.fromHost", f"{key}.source.endpoint"]
    who = f"{names[0]}, which model.fromHost names, lacks" if wanted.from_host else "no host has"
    lack = f"{who} the whole {what} (on {names[0]}, {problems[names[0]][0]})"
    said, _ = Fleet([fleet[names[0]]]).attempt(lambda host: host.call(route.why_no_download, download))
    if not (why := said.get(names[0])):
        return Finding(MODEL_SOURCE, f"{lack}. `up` downloads {download.origin} there.", "warning", keys=keys)
    return Finding(
        MODEL_SOURCE,
        f"{lack}, and it cannot be downloaded there: {why}. Put the files on one host, or set proxy.url, "
        f"or {key}.source.endpoint to a mirror, or model.fromHost to a host with a route.",
        "error" if len(problems) == len(names) else "warning",
        keys=keys,
    )
