"""The id of every check of the hosts. docs/checks.md says what each one looks at."""

from __future__ import annotations

from .. import accelerators

HOST = (
    "ssh",
    "login-output",
    "waivers",
    "root",
    "docker",
    "docker-version",
    "docker-enabled",
    "state-dir",
    "mounts",
    "writable-mounts",
    "disk",
    "shared-memory",
)
SHARING = ("ports-free", "claims", "manual-container", "take-over")
NETWORK = ("cluster-address", "tcp", "serve-port", "mtu", "proxy")
CARDS = ("cards", "cards-present", "cards-healthy", "cards-free", "device-files")
# `up` finds these in later steps. `check` and `preview` tell them as far as they can be known.
KNOWN_EARLY = ("model-path", "flag")
# Of the whole stack, since one host that has a thing can give it to the rest.
SUPPLIES = ("image", "model-source", "model-folder")
# Only `check` looks for these, since `up` would repeat them for ever.
ADVICE = ("tied-ranks",)
ROUTER = (
    "ssh",
    "state-dir",
    "docker",
    "docker-enabled",
    "ports-free",
    "claims",
    "router-tls",
    "router-address",
)
DRIVER = (
    "driver-version",
    "driver-reboot",
    "driver-in-use",
    "own-machine",
    "driver-prerequisites",
    "driver-package",
    "driver-same",
    "image-driver",
)


def ids_for(platform: str, spans_hosts: bool) -> list[str]:
    accelerator = accelerators.get(platform)
    ids = [*HOST, *SHARING, *NETWORK, *KNOWN_EARLY, *ADVICE]
    if accelerator.has_cards:
        ids += ["platform", *CARDS, *DRIVER, *accelerator.check_ids, *accelerator.fabric_check_ids]
    between_hosts = ("tcp", "mtu", "driver-same", "tied-ranks", *accelerator.fabric_check_ids)
    return [check for check in ids if spans_hosts or check not in between_hosts]


ALL = frozenset(ROUTER + SUPPLIES).union(*(ids_for(platform, True) for platform in accelerators.names()))

# Those of docs/preflight.md run later, and are waived in the same list.
PREFLIGHT = frozenset(
    [
        "adapter",
        "architecture",
        "container-start",
        "context",
        "dtype",
        "experts",
        "flag",
        "forward-compatibility",
        "fp8-block",
        "guard",
        "heads",
        "image-driver",
        "image-probe",
        "image-tools",
        "layer-width",
        "memory",
        "model-config",
        "model-mount",
        "model-shape",
        "npu-mesh",
        "patch",
        "pooling",
        "quantization",
        "rank-probe",
        "ray",
        "ray-auth",
        "ray-ports",
        "rdma-rails",
        "task",
        "tokenizer",
        "tool-parser",
        "vocabulary",
        "weights-tmpfs",
    ]
)
