"""Monitoring's images. Like the official ones, each has an entrypoint, and a user who is not root."""

from pathlib import Path
from typing import Any

from lab import image
from vllm_cluster.spec.monitoring import Monitoring

_PLACEHOLDER = (Path(__file__).parent / "grafana_placeholder.py").read_text()
_SETTINGS: dict[str, dict[str, Any]] = {
    "prometheus": {"Entrypoint": ["/usr/bin/prometheus"], "User": "65534"},
    "alertmanager": {"Entrypoint": ["/usr/bin/prometheus-alertmanager"], "User": "65534"},
    "grafana": {"Entrypoint": ["/usr/bin/python3", "-IS", "-c", _PLACEHOLDER], "User": "472"},
}


def build_images(folder: Path, section: dict[str, Any]) -> list[Path]:
    """Those of a stack's `monitoring`. They have Debian's Prometheus and Alertmanager, and no Grafana."""
    folder.mkdir(exist_ok=True)
    return [
        image.build_plain(
            folder / f"{program}.tar",
            section.get(f"{program}Image", default),
            settings=_SETTINGS[program] | {"Cmd": None},
        )
        for program, default in Monitoring(host="any").images.items()
    ]
