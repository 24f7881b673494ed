"""The few facts that the lab needs from a stack file, read without the product's validation."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from lab.errors import LabError
from lab.paths import CHECKOUT
from vllm_cluster.spec.router import Router


@dataclass(frozen=True)
class Stack:
    file: Path
    config: dict[str, Any]

    @classmethod
    def read(cls, name_or_path: str | Path) -> "Stack":
        file = Path(name_or_path)
        if not file.is_file():
            file = CHECKOUT / f"Pulumi.{name_or_path}.yaml"
        if not file.is_file():
            shipped = ", ".join(sorted(f.name.split(".")[1] for f in CHECKOUT.glob("Pulumi.*.yaml")))
            raise LabError(f"{name_or_path} is neither a stack file nor one of these stacks: {shipped}.")
        try:
            stack = cls(file.resolve(), dict(yaml.safe_load(file.read_bytes())["config"]))
        except (yaml.YAMLError, KeyError, TypeError, ValueError) as error:
            raise LabError(f"{file} is not a stack file with a `config` map: {error}") from error
        if not stack.hosts or not all(
            isinstance(h, dict) and {"name", "address"} <= set(h) for h in stack.hosts
        ):
            raise LabError(f"{file}: vllm-cluster:hosts must list hosts, each with a name and an address.")
        return stack

    def _get(self, key: str, default: Any) -> Any:
        return self.config.get(f"vllm-cluster:{key}") or self.config.get(key) or default

    @property
    def name(self) -> str:
        return self.file.stem.removeprefix("Pulumi.")

    @property
    def hosts(self) -> list[dict[str, Any]]:
        return list(self._get("hosts", []))

    @property
    def platform(self) -> str:
        return str(self._get("platform", "cpu"))

    @property
    def image(self) -> str:
        return str(self._get("container", {}).get("image", "vllm-cluster-lab:cpu"))

    @property
    def groups(self) -> list[dict[str, Any]]:
        return list(self._get("groups", {}).values())

    @property
    def mount_sources(self) -> list[str]:
        containers = [self._get("container", {}), *(group.get("container") or {} for group in self.groups)]
        return [str(mount).split(":")[0] for one in containers for mount in one.get("mounts") or []]

    @property
    def driver(self) -> str:
        return str(self._get("driver", {}).get("version") or "default")

    def ssh(self, host: dict[str, Any]) -> dict[str, Any]:
        return {"user": "root", "port": 22, **self._get("ssh", {}), **host.get("ssh", {})}

    def model_paths(self, host: dict[str, Any]) -> list[str]:
        """Those of its groups. A host that is in none has the top level's."""
        top = host.get("modelPath") or self._get("model", {}).get("path")
        paths = [
            own.get("modelPath") or (group.get("model") or {}).get("path") or top
            for group, own in self._groups_on(host)
        ]
        return list(dict.fromkeys(filter(None, paths or [top])))

    def group_images(self, host: dict[str, Any]) -> list[str]:
        """Those that its groups name in place of the top level's."""
        images = [(group.get("container") or {}).get("image") for group, _ in self._groups_on(host)]
        return [image for image in dict.fromkeys(images) if image not in (None, self.image)]

    def router_images(self, host: dict[str, Any]) -> list[str]:
        router = self._get("router", {})
        is_split = any(group.get("role") for group in self.groups)
        return router_images(router, is_split) if host["name"] in _listed(router.get("hosts")) else []

    def monitoring_on(self, host: dict[str, Any]) -> dict[str, Any] | None:
        section = dict(self._get("monitoring", {}))
        return section if section.get("host") == host["name"] else None

    def _groups_on(self, host: dict[str, Any]) -> list[tuple[dict[str, Any], dict[str, Any]]]:
        """Each with its own entry for that host."""
        entries = [(group, own) for group in self.groups for own in _listed(group.get("hosts"))]
        named = [(group, own if isinstance(own, dict) else {"name": own}) for group, own in entries]
        return [(group, own) for group, own in named if own.get("name") == host["name"]]


def router_images(router: dict[str, Any], is_split: bool = False) -> list[str]:
    defaults = Router(hosts=["any"])
    haproxy, keepalived = router.get("image"), router.get("keepalivedImage")
    return [
        haproxy or defaults.image,
        *([keepalived or defaults.keepalived_image] * ("address" in router)),
        *([router.get("smgImage") or defaults.smg_image] * is_split),
    ]


def _listed(hosts: Any) -> list[Any]:
    return hosts if isinstance(hosts, list) else [hosts] if hosts else []
