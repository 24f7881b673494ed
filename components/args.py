"""A stack's keys as types, for editors and mypy. docs/configuration.md says what each means."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pulumi import Output
from typing_extensions import Required, TypedDict

Variables = Mapping[str, str | float | Output[Any]]
Strings = str | Sequence[str]


class SshArgs(TypedDict, total=False):
    user: str
    port: int
    keyFile: str
    jump: str


class HostArgs(TypedDict, total=False):
    name: Required[str]
    address: Required[str | Output[str]]
    clusterAddress: str | Output[str]
    interface: str
    adapters: Strings
    devices: str | int | Sequence[int]
    modelPath: str
    env: Variables
    ssh: SshArgs


class PackageArgs(TypedDict, total=False):
    path: Required[str]
    sha256: str


class PackagesArgs(TypedDict, total=False):
    driver: str | PackageArgs
    firmware: str | PackageArgs


class DriverArgs(TypedDict, total=False):
    version: str | int
    firmware: str
    packages: PackagesArgs
    allow: Sequence[Literal["install", "downgrade", "reboot"]]


class DockerArgs(TypedDict, total=False):
    allow: Sequence[Literal["install"]]


class FabricArgs(TypedDict, total=False):
    tls: bool
    rdma: bool


class MountArgs(TypedDict, total=False):
    source: Required[str]
    target: Required[str]
    readOnly: bool


class ContainerArgs(TypedDict, total=False):
    image: Required[str | Output[str]]
    archive: str
    mirror: str
    registryUser: str
    mounts: Sequence[str | MountArgs]
    skipMounts: Strings
    ipc: Literal["host", "private"]
    shmSize: str
    ulimits: Mapping[Literal["core", "memlock", "nofile", "nproc", "rtprio", "stack"], int]
    privileged: bool
    cdi: bool
    starter: bool
    takeOver: Strings


class SourceArgs(TypedDict, total=False):
    hub: Literal["huggingface", "modelscope"]
    repo: Required[str]
    revision: str
    endpoint: str


class AdapterArgs(TypedDict, total=False):
    path: Required[str]
    source: SourceArgs


class ModelArgs(TypedDict, total=False):
    path: Required[str]
    name: str
    task: Literal["generate", "embed", "rerank"]
    source: SourceArgs
    fromHost: str
    overwrite: bool
    encrypt: bool
    patches: Mapping[str, Mapping[str, Any]]
    adapters: Mapping[str, str | AdapterArgs]


class ParallelArgs(TypedDict, total=False):
    tensor: int
    pipeline: int
    data: int
    backend: Literal["ray", "mp"]


class TlsArgs(TypedDict):
    certFile: str
    keyFile: str


class PortsArgs(TypedDict, total=False):
    group: int
    rpc: int
    master: int
    ray: int


class TimeoutsArgs(TypedDict, total=False):
    start: int
    stall: int
    hang: int
    probe: int
    join: int
    drain: int


class ServeArgs(TypedDict, total=False):
    port: int
    host: str
    parallel: ParallelArgs
    args: Mapping[str, Any]
    env: Variables
    tls: TlsArgs
    ports: PortsArgs
    timeouts: TimeoutsArgs
    restartBudget: int
    metricsPort: int


class GroupHostArgs(TypedDict, total=False):
    name: Required[str]
    devices: str | int | Sequence[int]
    modelPath: str
    env: Mapping[str, str | float]


class GroupArgs(TypedDict, total=False):
    hosts: Required[Sequence[str | GroupHostArgs]]
    container: Mapping[str, Any]
    serve: Mapping[str, Any]
    model: ModelArgs
    role: Literal["prefill", "decode"]
    paused: bool


class RouterArgs(TypedDict, total=False):
    hosts: Required[Strings]
    port: int
    metricsPort: int
    hostname: str
    address: str
    interface: str
    tls: TlsArgs
    balance: Literal["least-connections", "conversation"]
    image: str
    keepalivedImage: str
    smgImage: str
    smgPort: int
    archive: str


class EmailArgs(TypedDict, total=False):
    server: Required[str]
    sender: Required[str]
    to: Strings
    user: str
    tls: bool


class AlertsArgs(TypedDict, total=False):
    webhook: str
    email: EmailArgs
    after: int
    firstToken: int


class MonitoringPortsArgs(TypedDict, total=False):
    grafana: int
    prometheus: int
    alertmanager: int


class MonitoringArgs(TypedDict, total=False):
    host: Required[str]
    alerts: AlertsArgs
    ports: MonitoringPortsArgs
    expose: bool
    interval: int
    historyDays: int
    historyGib: int
    prometheusImage: str
    alertmanagerImage: str
    grafanaImage: str
    archive: str


class ProxyArgs(TypedDict, total=False):
    url: Required[str]
    user: str
    noProxy: Strings


class ChecksArgs(TypedDict, total=False):
    waive: Strings


class ClusterArgs(TypedDict, total=False):
    platform: Required[str]
    hosts: Required[Sequence[HostArgs]]
    ssh: SshArgs
    driver: DriverArgs
    docker: DockerArgs
    fabric: FabricArgs
    container: Required[ContainerArgs]
    model: ModelArgs
    serve: ServeArgs
    groups: Mapping[str, GroupArgs]
    router: RouterArgs
    monitoring: MonitoringArgs
    proxy: ProxyArgs
    checks: ChecksArgs
    observe: bool
    stateDir: str
