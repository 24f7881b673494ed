"""The request of the checks step."""

from dataclasses import replace
from pathlib import PurePosixPath

from ...contract.checks import Host, Rdma, Request
from ...platforms import platform_for
from ..mounts import adapters_on
from ..types import Node, Plan
from .driver import may_install, waived_on, wanted

# vLLM's default is 0.9 or 0.92, by version. This check refuses a share that is too large, so it assumes the
# smaller; the fit refuses one that is too small, and assumes the larger.
_DEFAULT_MEMORY_SHARE = 0.9


def request(plan: Plan) -> Request:
    return Request(
        hosts=[_host(plan, node) for node in plan.nodes],
        waive=plan.spec.checks.waive,
        serve_host=plan.spec.serve.host,
        tls=platform_for(plan.spec).fabric_tls,
        forces_roce=any(map(forces_roce, plan.nodes)),
    )


def fabric_request(plan: Plan) -> Request:
    """It repeats the checks only after a driver change, so without one a flag is none of its concern."""
    whole = request(plan)
    if may_install(plan):
        return whole
    return replace(whole, hosts=[replace(host, memory_share=0) for host in whole.hosts])


def forces_roce(node: Node) -> bool:
    """Either variable makes HCCL use RoCE inside a super node."""
    return (
        node.env.get("HCCL_INTER_HCCS_DISABLE", "").upper() == "TRUE" or "HCCL_LOGIC_SUPERPOD_ID" in node.env
    )


def _tls_files(plan: Plan) -> dict[str, str]:
    tls = plan.spec.serve.tls
    return {tls.cert_file: "serve.tls.certFile", tls.key_file: "serve.tls.keyFile"} if tls else {}


def _host(plan: Plan, node: Node) -> Host:
    spec = plan.spec
    # `up` makes the agent's folder, the model's and the adapters'.
    made = [PurePosixPath(path) for path in (node.weights, *adapters_on(spec, node.host).values())]
    sources = [
        mount.source
        for mount in node.container.mounts
        if mount.source != node.folder and not any(path.is_relative_to(mount.source) for path in made)
    ]
    of_driver = platform_for(spec).comes_with_driver
    share = spec.serve.args.get("gpu-memory-utilization")
    adapters = [name.split(":")[0] for name in node.host.adapters or []]
    return Host(
        *node.target,
        cluster=plan.cluster,
        platform=spec.platform,
        driver=wanted(plan, node),
        waived=waived_on(plan, node),
        cluster_address=node.cluster_address,
        interface=node.host.interface,
        spans_hosts=platform_for(spec).uses_fabric,
        cards=node.cards,
        ports=node.ports,
        container=node.container_identity,
        privileged=spec.container.privileged,
        cdi=spec.container.cdi,
        shm_mib=plan.head.container.shm_mib,
        mounts=[source for source in sources if not of_driver(source)],
        driver_mounts=[source for source in sources if of_driver(source)],
        device_files=node.container.devices,
        take_over=spec.container.take_over,
        memory_share=share if isinstance(share, int | float) else _DEFAULT_MEMORY_SHARE,
        rdma=Rdma(adapters, node.env.get("NCCL_IB_GID_INDEX")) if "NCCL_IB_HCA" in node.env else None,
        writable_mounts=tuple(mount.source for mount in spec.container.mounts if not mount.read_only),
        mount_keys={path: key for path, key in _tls_files(plan).items() if path in sources} or None,
        installs_docker=bool(spec.docker.allow),
    )
