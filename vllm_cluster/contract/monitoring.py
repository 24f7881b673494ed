"""What Prometheus watches, and how it, Alertmanager and Grafana run on their host."""

from __future__ import annotations

from dataclasses import field

from .codec import SnakeCase, unless_used
from .files import File
from .frozen import frozen
from .images import Request as ImageRequest
from .router import SeenContainer
from .target import Target

PROMETHEUS, ALERTMANAGER, GRAFANA = "prometheus", "alertmanager", "grafana"
PROGRAMS = (ALERTMANAGER, PROMETHEUS, GRAFANA)
"""Each has a folder of its name, which only the login can enter, with these two parts in it."""
CONFIG, DATA = "config", "data"
CONFIG_MOUNT = "/vllm-cluster"
PASSWORD = "admin-password"
"""In Grafana's config."""
PORT_LABEL = "vllm-cluster.port"
LOOPBACK = "127.0.0.1"

# Neither has braces, which Alertmanager would read as a template.
WEBHOOK = r"https?://[A-Za-z0-9\[][\[\]A-Za-z0-9._~:/?#@!$&'()*+,;=%-]*"
ADDRESS = r"[A-Za-z0-9._%+=-]+@[A-Za-z0-9.-]+"

STACK_LABEL = "vllm_cluster"
"""On every series. It has the name that the cluster has on its hosts."""
SUPERVISOR, ENGINE, ROUTER, CERTIFICATE = "supervisor", "engine", "router", "router-certificate"
"""The values of the label `kind`."""


@frozen
class Scraped:
    """One page of metrics."""

    kind: str
    address: str
    labels: dict[str, str]
    tls: bool = unless_used(False)


@frozen
class Watch:
    """All that the scrape config and the rules are made of."""

    cluster: str
    options: list[str]
    """Those that point a command at this cluster."""
    targets: list[Scraped]
    interval: int
    after: int
    first_token: int


@frozen
class Email:
    server: str
    sender: str
    to: list[str]
    user: str | None
    tls: bool


@frozen
class Settings:
    watch: Watch
    ports: dict[str, int]
    """By program."""
    webhook: str | None = unless_used(None)
    email: Email | None = unless_used(None)


@frozen
class Secrets:
    webhook: str = ""
    email: str = ""
    smtp_password: str = ""


@frozen
class MonitoringHost(Target):
    owner: str
    containers: list[str]
    """The names of those that it is to run."""


@frozen
class ConfigRequest:
    hosts: list[MonitoringHost]
    """Always one."""
    settings: Settings
    images: dict[str, ImageRequest]
    """By program."""
    waive: list[str]
    digest: str
    """Of the config files, less their secrets. A new version's rules or dashboard change it."""
    installs_docker: bool = False


@frozen
class VerifyRequest:
    hosts: list[MonitoringHost]


@frozen
class Written:
    digest: str
    ports: dict[str, int]
    files: dict[str, str]
    """The SHA-256 of each, by name."""


WRITTEN = File("monitoring.json", Written)


@frozen
class SeenMonitoring:
    containers: list[SeenContainer] = field(default_factory=list)
    config_fault: str | None = None


@frozen
class Alert(SnakeCase):
    name: str
    severity: str
    host: str
    group: str | None
    summary: str
    next: str
    since: str
