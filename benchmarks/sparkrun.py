"""sparkrun, driven inside a lab to serve what the rig's stack describes."""

import yaml

from lab.installing import once, python_with
from lab.paths import TOOLS

from .rig import Rig

VERSION = "0.4.2"
PREFIX = TOOLS / "sparkrun"
# It reports usage and clones recipe registries unless told not to. It updates itself only on request.
ENVIRONMENT = {"SPARKRUN_NO_TELEMETRY": "1", "HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
NO_REGISTRIES = {"config_version": 1, "registries": []}
OPTIONS = ["--offline", "--no-sync-tuning", "--no-follow", "--restart", "always"]
# It sets these itself only where sysfs shows RDMA adapters, and a lab host's does not.
NETWORK = "GLOO_SOCKET_IFNAME=eth0 NCCL_SOCKET_IFNAME=eth0 VLLM_HOST_IP=$(hostname -I | cut -d' ' -f1)"
COMMAND = (
    "vllm serve {model} --host 0.0.0.0 --port {port} --served-model-name {served_model_name} "
    "--tensor-parallel-size {tensor_parallel}"
)


def install() -> None:
    """It needs Python 3.12, so it gets an environment of its own."""
    once(
        f"{PREFIX.name}/{VERSION}",
        f"sparkrun {VERSION}",
        lambda: python_with(PREFIX, "3.12", f"sparkrun=={VERSION}"),
    )


def prepare(rig: Rig) -> None:
    """What its set-up wizard would leave behind, less the registries: settings and known host keys."""
    settings = rig.lab.controller.home / ".config/sparkrun"
    settings.mkdir(parents=True)
    (settings / "registries.yaml").write_text(yaml.safe_dump(NO_REGISTRIES))
    for address in _addresses(rig):
        rig.lab.run(["ssh", "-o", "StrictHostKeyChecking=accept-new", address, "true"], check=True)


def run(rig: Rig) -> None:
    """Launch, or replace what runs. It returns once its own probe has had a token."""
    config = rig.config
    flags = " ".join(f"--{name} {value}" for name, value in config["serve"]["args"].items())
    variables = " ".join(f"{name}={value}" for name, value in config["serve"]["env"].items())
    recipe = {
        "recipe_version": "2",
        "runtime": "vllm-distributed",
        "model": config["model"]["path"],
        "container": config["container"]["image"],
        "defaults": {
            "port": config["serve"]["port"],
            "served_model_name": config["model"]["name"],
            "tensor_parallel": config["serve"]["parallel"]["tensor"],
        },
        "command": f"{NETWORK} {variables} {COMMAND} {flags}",
    }
    path = rig.lab.controller.home / "recipe.yaml"
    path.write_text(yaml.safe_dump(recipe))
    argv = [str(PREFIX / "bin/sparkrun"), "run", str(path), "--hosts", ",".join(_addresses(rig)), *OPTIONS]
    rig.lab.run(argv, check=True, input="", env=ENVIRONMENT, timeout=180)


def _addresses(rig: Rig) -> list[str]:
    return [host["address"] for host in rig.config["hosts"]]
