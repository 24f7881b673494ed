"""Rules that span keys. Each runs if the parts that it reads are valid, so that all faults show at once."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ..contract.container import AGENT_MOUNT
from ..contract.launch import Flags
from ..platforms import platform_called
from .container import Container
from .errors import Fault
from .hardware import Driver, Fabric
from .hosts import Host
from .model import Model
from .serve import Parallel, Ports


def duplicate_hosts(hosts: Sequence[Host]) -> Iterator[Fault]:
    seen: dict[tuple[str, object], int] = {}
    for index, host in enumerate(hosts):
        identities = {
            "name": host.name,
            "address": (host.address.lower(), host.ssh.port, host.ssh.jump),
            "clusterAddress": host.cluster_address or host.address.lower(),
        }
        for key, identity in identities.items():
            first = seen.setdefault((key, identity), index)
            if first != index:
                yield Fault(
                    f"hosts[{index}].{key}", f"the same as that of hosts[{first}]. List each host once."
                )
                break


def parallel_fits_hosts(parallel: Parallel, hosts: Sequence[Host]) -> Iterator[Fault]:
    sizes = f"tensor {parallel.tensor} x pipeline {parallel.pipeline} x data {parallel.data}"
    per_host, left_over = divmod(parallel.world, len(hosts))
    if left_over:
        problem = f"{sizes} is {parallel.world} cards, which {len(hosts)} hosts cannot share equally."
        yield Fault("serve.parallel", f"{problem} Make the product a multiple of {len(hosts)}.")
        return
    if per_host % parallel.rank_size and parallel.rank_size % per_host:
        problem = (
            f"a data-parallel rank of {parallel.rank_size} cards does not fit hosts of {per_host} cards."
        )
        yield Fault(
            "serve.parallel", f"{problem} Make tensor x pipeline a divisor or a multiple of {per_host}."
        )
    if per_host > 64:
        yield Fault("serve.parallel", f"{sizes} needs {per_host} cards in each host. Add hosts or lower it.")
    if parallel.backend == "ray" and parallel.data > 1:
        yield Fault("serve.parallel.backend", "Ray runs one data-parallel rank. Use `mp`, or set data to 1.")
    for index, host in enumerate(hosts):
        if host.devices is not None and len(host.devices) != per_host:
            problem = f"names {len(host.devices)} cards, but {sizes} needs {per_host} on each host."
            yield Fault(f"hosts[{index}].devices", f"{problem} Change one of the two.")


def hosts_fit_platform(platform: str, hosts: Sequence[Host]) -> Iterator[Fault]:
    for index, host in enumerate(hosts):
        if _lacks(platform, "hosts[].devices") and host.devices is not None:
            yield Fault(f"hosts[{index}].devices", f"platform {platform} has no cards. Remove it.")
        if _lacks(platform, "hosts[].adapters") and host.adapters is not None:
            yield Fault(f"hosts[{index}].adapters", "only platform nvidia uses RDMA adapters. Remove it.")


def driver_fits_platform(platform: str, driver: Driver) -> Iterator[Fault]:
    packages = driver.packages
    if _lacks(platform, "driver") and driver != Driver():
        yield Fault("driver", f"platform {platform} has no driver. Remove it.")
    elif _lacks(platform, "driver.packages") and (packages.driver or packages.firmware or driver.firmware):
        yield Fault("driver", "`packages` and `firmware` are for Ascend. Keep `version` and `allow`.")
    elif (packages.driver or driver.allow) and not driver.version:
        yield Fault("driver.version", "missing. Name the version to install.")
    elif packages.firmware and not driver.firmware:
        yield Fault("driver.firmware", "missing. Name the version that the firmware package holds.")


def fabric_fits_platform(platform: str, fabric: Fabric) -> Iterator[Fault]:
    if _lacks(platform, "fabric.tls") and fabric.tls is not None:
        yield Fault("fabric.tls", "this is the Ascend cards' switch. For HTTPS, set serve.tls.")


def container_fits_platform(platform: str, container: Container) -> Iterator[Fault]:
    if _lacks(platform, "container.cdi") and container.cdi:
        yield Fault("container.cdi", "only platform nvidia passes its cards through CDI. Remove it.")


def container_is_consistent(container: Container) -> Iterator[Fault]:
    if container.ipc == "host" and container.shm_size:
        yield Fault("container.shmSize", "has no effect with `ipc: host`. Keep one of the two.")
    for target, count in Counter(mount.target for mount in container.mounts).items():
        if count > 1:
            yield Fault("container.mounts", f"{target} is the target of {count} mounts. Keep one.")
        if target == "/" or f"{target}/".startswith(f"{AGENT_MOUNT}/"):
            yield Fault("container.mounts", f"the target {target} is taken. Choose another.")


def model_is_consistent(model: Model, hosts: Sequence[Host]) -> Iterator[Fault]:
    names = [host.name for host in hosts]
    if model.from_host is not None and model.from_host not in names:
        yield Fault(
            "model.fromHost", f"no host is called `{model.from_host}`. Name one of {', '.join(names)}."
        )
    if model.path == "/" or f"{model.path}/".startswith(f"{AGENT_MOUNT}/"):
        yield Fault("model.path", f"{model.path} cannot hold a model. Name the model's own folder.")


def adapters_are_consistent(model: Model, args: Flags) -> Iterator[Fault]:
    for name, adapter in model.adapters.items():
        key = f"model.adapters.{name}"
        if name == model.served_name:
            yield Fault(key, "this is also the model's own name. Give the adapter another.")
        if adapter.path == "/" or f"{adapter.path}/".startswith(f"{AGENT_MOUNT}/"):
            yield Fault(key, f"{adapter.path} cannot hold an adapter. Name the adapter's own folder.")
    if model.adapters and "lora-modules" in args:
        yield Fault("serve.args.lora-modules", "model.adapters names adapters too. Move these there.")
    if model.adapters and args.get("enable-lora") is False:
        yield Fault("serve.args.enable-lora", "model.adapters needs it on. Remove it here.")


def ports_differ(port: int, ports: Ports, metrics_port: int | None) -> Iterator[Fault]:
    owners = {port: "serve.port"}
    others = {f"serve.ports.{name}": number for name, number in ports} | {"serve.metricsPort": metrics_port}
    for key, number in others.items():
        if number and owners.setdefault(number, key) != key:
            yield Fault(key, f"{number} is also {owners[number]}. Change one of the two.")


def _lacks(platform: str, key: str) -> bool:
    return key not in platform_called(platform).keys
