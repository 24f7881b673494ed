"""A node's flags, variables and Ray command."""

from ..agent.engine.vllm_versions import FALSE_AS_VALUE, lacks
from ..contract.launch import AUTO, GUARD, Flags, Ray
from ..platforms import Platform, vllm_release
from ..spec import ClusterSpec, Host
from . import kv_transfer
from .layout import Mode, rank_flags
from .mounts import adapters_in_container

# A headless node refuses this one.
_HEAD_ONLY_FLAGS = {"api-server-count"}
_PER_HOST = ("VLLM_HOST_IP", "HCCL_IF_IP", "NCCL_IB_HCA")
_QUIET = {"VLLM_NO_USAGE_STATS": "1", "PYTHONUNBUFFERED": "1"}


def flags_for(spec: ClusterSpec, mode: Mode, index: int, head_address: str, guarded: bool) -> Flags | None:
    if mode == "ray" and index > 0:
        return None
    serve, args = spec.serve, _spelled_for(spec.container.image, spec.serve.args)
    flags: Flags = {name: value for name, value in args.items() if index == 0 or name not in _HEAD_ONLY_FLAGS}
    flags["served-model-name"] = spec.model.served_name
    flags |= kv_transfer.flags(spec)
    flags |= rank_flags(mode, serve.parallel, len(spec.hosts), index, head_address, serve.ports)
    if spec.model.adapters:
        flags["enable-lora"] = True
    if spec.model.adapters and index == 0:
        # As JSON, since vLLM's `name=path` form breaks on a `=` or `,` in either.
        flags["lora-modules"] = [{"name": one.name, "path": one.path} for one in adapters_in_container(spec)]
    if index == 0:
        flags |= {"host": serve.host, "port": serve.port}
        if serve.tls:
            flags |= {"ssl-certfile": serve.tls.cert_file, "ssl-keyfile": serve.tls.key_file}
        if guarded:
            own = flags.get("middleware", [])
            flags["middleware"] = [*(own if isinstance(own, list) else [own]), GUARD]
    return dict(sorted(flags.items()))


def _spelled_for(image: str, args: Flags) -> Flags:
    """Every supervisor writes `[false]` as `--name false`, where a plain false would be `--no-name`."""
    old = lacks(vllm_release(image), "negated-switches")
    return {
        name: [False] if old and name in FALSE_AS_VALUE and value is False else value
        for name, value in args.items()
    }


def env_for(
    spec: ClusterSpec, platform: Platform, mode: Mode, host: Host, address: str, addresses: list[str]
) -> dict[str, str]:
    env = _QUIET | dict.fromkeys(platform.interface_variables, host.interface or AUTO)
    env |= {"VLLM_HOST_IP": address, "VLLM_ENGINE_READY_TIMEOUT_S": str(spec.serve.timeouts.start)}
    if mode == "ray":
        env |= {"RAY_ADDRESS": f"{addresses[0]}:{spec.serve.ports.ray}", "RAY_AUTH_MODE": "token"}
        env["RAY_USAGE_STATS_ENABLED"] = "0"
    env |= kv_transfer.env(spec, host, address)
    env |= platform.env(host, address, mode == "ray") | spec.serve.env | host.env
    return dict(sorted(env.items()))


def ray_for(spec: ClusterSpec, platform: Platform, index: int, addresses: list[str], own: list[str]) -> Ray:
    port, cards = spec.serve.ports.ray, len(platform.cards(spec.hosts[index]))
    start = ["ray", "start", "--block", "--disable-usage-stats", "--node-ip-address", addresses[index]]
    if index == 0:
        start += ["--head", "--port", str(port), "--include-dashboard=false"]
    else:
        start += ["--address", f"{addresses[0]}:{port}"]
    resources = {platform.ray_resource: cards * len(addresses)} if platform.ray_resource else {}
    return Ray(start, port, resources, own)


def own_variables(spec: ClusterSpec, platform: Platform) -> list[str]:
    """Under Ray, vLLM copies the head's variables over the workers' own, unless it is told not to."""
    own = {*platform.interface_variables, *_PER_HOST, *(name for host in spec.hosts for name in host.env)}
    return sorted({*own, *kv_transfer.host_variables(spec)})
