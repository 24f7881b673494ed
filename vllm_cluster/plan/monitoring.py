"""What Prometheus watches, and monitoring's containers, from config alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ..contract.addresses import bracketed
from ..contract.container import Mount
from ..contract.monitoring import (
    ALERTMANAGER,
    CERTIFICATE,
    CONFIG,
    CONFIG_MOUNT,
    DATA,
    ENGINE,
    GRAFANA,
    LOOPBACK,
    PASSWORD,
    PROGRAMS,
    PROMETHEUS,
    ROUTER,
    SUPERVISOR,
    ConfigRequest,
    Email,
    MonitoringHost,
    Scraped,
    Secrets,
    Settings,
    Watch,
)
from ..monitoring.files import DASHBOARD, PROVISIONING, files_of
from ..spec.monitoring import Monitoring
from . import metrics
from .build import DEFAULT_NAME
from .digest import digest
from .requests.images import beside_engines
from .stack import StackPlan, route_of
from .types import Place, Plan

# By itself Grafana reports to its makers, and downloads plugins.
_GRAFANA_OFFLINE = {
    "GF_ANALYTICS_REPORTING_ENABLED": "false",
    "GF_ANALYTICS_CHECK_FOR_UPDATES": "false",
    "GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES": "false",
    "GF_NEWS_NEWS_FEED_ENABLED": "false",
    "GF_PLUGINS_PREINSTALL_DISABLED": "true",
    "GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED": "true",
    "GF_SECURITY_DISABLE_GRAVATAR": "true",
}


@dataclass(frozen=True)
class Program:
    """One container. It keeps its image's own entrypoint and user."""

    name: str
    image: str
    port: int
    data: str
    """Where the image expects its data."""
    arguments: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)

    def mounts(self, place: Place) -> list[Mount]:
        own = f"{place.folder}/{self.name}"
        return [Mount(f"{own}/{CONFIG}", CONFIG_MOUNT, True), Mount(f"{own}/{DATA}", self.data, False)]


def programs(stack: StackPlan) -> list[Program]:
    spec = _spec(stack)
    images, ports = spec.images, dict(spec.ports)

    def server(name: str, *arguments: str) -> Program:
        common = [
            f"--config.file={CONFIG_MOUNT}/{name}.yml",
            f"--web.listen-address={'0.0.0.0' if spec.expose else LOOPBACK}:{ports[name]}",
            f"--web.external-url={stack.monitoring_url(name)}",
        ]
        return Program(name, images[name], ports[name], f"/{name}", [*common, *arguments])

    grafana = {
        "GF_SERVER_HTTP_PORT": str(ports[GRAFANA]),
        "GF_SECURITY_ADMIN_PASSWORD__FILE": f"{CONFIG_MOUNT}/{PASSWORD}",
        "GF_PATHS_PROVISIONING": f"{CONFIG_MOUNT}/{PROVISIONING}",
        "GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH": f"{CONFIG_MOUNT}/{DASHBOARD}",
    }
    return [
        # Without the empty address it would listen for other Alertmanagers, on every network.
        server(ALERTMANAGER, f"--storage.path=/{ALERTMANAGER}", "--cluster.listen-address="),
        server(
            PROMETHEUS,
            f"--storage.tsdb.path=/{PROMETHEUS}",
            f"--storage.tsdb.retention.time={spec.history_days}d",
            f"--storage.tsdb.retention.size={spec.history_gib}GB",
        ),
        Program(GRAFANA, images[GRAFANA], ports[GRAFANA], "/var/lib/grafana", env=grafana | _GRAFANA_OFFLINE),
    ]


def command_options(stack_name: str, cluster_name: str | None) -> list[str]:
    """Those that an alert's command needs."""
    is_named = cluster_name not in (None, DEFAULT_NAME)
    return ["--stack", stack_name, *(["--cluster", str(cluster_name)] if is_named else [])]


def watch(stack: StackPlan, options: list[str], more: Sequence[Scraped] = ()) -> Watch:
    """Also for a stack without `monitoring`, whose site has a Prometheus of its own."""
    spec = stack.spec.monitoring or Monitoring(host="")
    targets = [*(one for plan in stack.active for one in _of_group(plan)), *_of_routers(stack), *more]
    return Watch(stack.cluster, options, targets, spec.interval, spec.alerts.after, spec.alerts.first_token)


def settings(stack: StackPlan, options: list[str]) -> Settings:
    spec = _spec(stack)
    own = Scraped(ALERTMANAGER, f"{LOOPBACK}:{spec.ports.alertmanager}", {"host": spec.host})
    email = Email(**dict(spec.alerts.email)) if spec.alerts.email else None
    return Settings(watch(stack, options, [own]), dict(spec.ports), spec.alerts.webhook, email)


def config_request(stack: StackPlan, options: list[str], containers: list[str]) -> ConfigRequest:
    spec, place, wanted = _spec(stack), stack.monitoring, settings(stack, options)
    assert place
    images = {
        one: beside_engines(stack.groups[0], [place], spec.images[one], spec.archive) for one in PROGRAMS
    }
    host = MonitoringHost(*place.target, place.identity, containers)
    waive = list(stack.spec.checks.waive)
    files = digest(files_of(wanted, Secrets()))
    return ConfigRequest([host], wanted, images, waive, files, bool(stack.spec.docker.allow))


def _of_group(plan: Plan) -> Iterator[Scraped]:
    labels = {"group": plan.group, "model": plan.spec.model.served_name}
    labels |= {"kv_role": plan.role} if plan.role else {}
    for node in plan.nodes:
        yield Scraped(SUPERVISOR, metrics.target_of(plan, node), labels | {"host": node.name})
    route = route_of(plan)
    address = bracketed(route.address)
    yield Scraped(ENGINE, f"{address}:{route.port}", labels | {"host": plan.head.name}, route.tls)


def _of_routers(stack: StackPlan) -> Iterator[Scraped]:
    router = stack.spec.router
    for place in stack.routers:
        assert router
        labels = {"host": place.name} | ({"paused": "true"} if stack.may_be_down(place.name) else {})
        for kind in [ROUTER, CERTIFICATE] if router.tls else [ROUTER]:
            yield Scraped(kind, f"{place.cluster_address}:{router.scraped_port}", labels)


def _spec(stack: StackPlan) -> Monitoring:
    assert stack.spec.monitoring
    return stack.spec.monitoring
