"""Writes a first stack from what is found on the servers."""

import re
from collections.abc import Iterable
from typing import TypeVar

import yaml

from ..agent.engine.tasks import recognise
from ..agent.host import inventory
from ..agent.preflight import model as model_folder
from ..agent.weights import inspect
from ..contract.cards import Inventory
from ..contract.preflight import ModelFolder
from ..contract.target import Ssh, Target
from ..fit.quantization import stored_quantization
from ..importer.hosts import host_name
from ..remote import Fleet, HostError, connect
from ..remote.ssh import effective_config
from ..spec import PROJECT
from .common import bad_input
from .first_layout import layout_for

T = TypeVar("T")


def stack_from_hosts(addresses: list[str], user: str | None, image: str | None, model: str) -> str:
    for address in addresses:
        if not re.fullmatch(r"\w[\w.-]*", address):
            raise bad_input("--hosts", f"`{address}` is not an address. Write A,B, and the login in --user.")
    with connect([Target(at, Ssh(at, user), folder="") for at in addresses]) as fleet:
        found = fleet.each(lambda host: host.call(inventory.read))
        weights = _whole_copy(fleet, model)
    platform = _same_everywhere("platform", {at: found[at].platform for at in found}, "of one kind")
    cards = _same_everywhere("cards", {at: found[at].cards for at in found}, "with as many cards each")
    # The hosts' state folder depends on the login, so it must not vary with who runs Pulumi.
    users = [effective_config(Ssh(at, user))["user"] for at in addresses]
    hosts = [
        {"name": host_name(index), "address": at} | ({} if own == users[0] else {"ssh": {"user": own}})
        for index, (at, own) in enumerate(zip(addresses, users, strict=True))
    ]
    # A host without a driver cannot tell.
    device_mib = min((host.device_mib for host in found.values() if host.device_mib), default=0)
    note, layout = layout_for(list(map(host_name, range(len(hosts)))), cards or 1, device_mib, weights)
    driver_note, driver = _driver_of(found) if cards else ([], {})
    flags_note, flags = _quantization_of(weights)
    note += driver_note + flags_note
    layout["serve"] |= {"args": flags} if flags else {}
    sections: dict[str, object] = {
        "platform": platform,
        "driver": driver,
        "ssh": {"user": users[0]},
        "hosts": hosts,
        "container": {"image": image or _only_image(found.values())},
        "model": {"path": model} | _task_of(weights),
        **layout,
    }
    config = {f"{PROJECT}:{key}": value for key, value in sections.items() if value}
    return "".join(f"# {line}\n" for line in note) + yaml.safe_dump(
        {"config": config}, sort_keys=False, default_flow_style=None, allow_unicode=True
    )


def _whole_copy(fleet: Fleet[Target], path: str) -> ModelFolder | None:
    """Half a download would make the model look smaller than it is."""
    copies, _ = fleet.attempt(
        lambda host: None if host.call(inspect.problems, path) else host.call(model_folder.read, path, {})
    )
    return next(filter(None, copies.values()), None)


def _driver_of(found: dict[str, Inventory]) -> tuple[list[str], dict[str, str]]:
    """The lines of a comment, and the keys of `driver`."""
    versions = {host.driver for host in found.values() if host.driver}
    bare = [at for at, host in found.items() if not host.driver]
    note = [f"No driver runs on {', '.join(bare)}. `vllm-cluster check` says how to get one."] if bare else []
    if len(versions) > 1:
        each = ", ".join(f"{at} has {host.driver}" for at, host in found.items() if host.driver)
        return [*note, f"The drivers differ ({each}). Choose one in driver.version."], {}
    return note, {"version": versions.pop()} if versions else {}


def _quantization_of(weights: ModelFolder | None) -> tuple[list[str], dict[str, str]]:
    """The lines of a comment, and the flags."""
    method = stored_quantization(weights.config or {}, weights.files) if weights else ""
    if method == "ascend":
        return [], {"quantization": method}
    if not re.fullmatch(r"[\w-]+", method):
        return [], {}
    # Told `awq` or `gptq`, vLLM would give up the faster kernels that it chooses by itself.
    return [f"The weights have `quantization: {method}`, which vLLM reads from their config.json."], {}


def _task_of(weights: ModelFolder | None) -> dict[str, str]:
    found = recognise(weights.config or {}, weights.pools, {}) if weights else None
    return {"task": found.task} if found and found.task in ("embed", "rerank") else {}


def _same_everywhere(what: str, by_host: dict[str, T], needed: str) -> T:
    if len(values := set(by_host.values())) > 1:
        found = "; ".join(f"{host}: {what} {value}" for host, value in by_host.items())
        raise HostError(f"{found}. Use hosts {needed}.")
    return values.pop()


def _only_image(found: Iterable[Inventory]) -> str:
    images = sorted({name for host in found for name in host.images if "vllm" in name.lower()})
    if len(images) != 1:
        raise bad_input(
            "--image", f"missing, and the hosts have {', '.join(images) or 'no vLLM image'}. Name one."
        )
    return images[0]
