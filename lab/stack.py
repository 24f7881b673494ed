"""The few facts that the lab needs from a stack file, read without the product's validation."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from lab.errors import LabError
from lab.paths import CHECKOUT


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
    def mount_sources(self) -> list[str]:
        return [str(mount).split(":")[0] for mount in self._get("container", {}).get("mounts", [])]

    @property
    def driver(self) -> str:
        return str(self._get("driver", {}).get("version") or "default")

    def ssh(self, host: dict[str, Any]) -> dict[str, Any]:
        return {"user": "root", "port": 22, **self._get("ssh", {}), **host.get("ssh", {})}

    def model_path(self, host: dict[str, Any]) -> str | None:
        path: str | None = host.get("modelPath") or self._get("model", {}).get("path")
        return path
