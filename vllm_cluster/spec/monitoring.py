"""Prometheus, Alertmanager and Grafana on one host."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from ..contract.monitoring import ADDRESS, WEBHOOK
from .container import ImageName
from .groups import listed_hosts
from .values import AbsolutePath, Count, Port, Section, Text, matching


def _webhook(url: str) -> str:
    # The text is not repeated, since it may hold a token.
    if not re.fullmatch(WEBHOOK, url):
        raise ValueError("is not a URL. Write one such as https://alerts.example.com/hook.")
    if "@" in url.split("/")[2]:
        raise ValueError("holds a login. Remove it, and run `pulumi config set --secret alertWebhook`.")
    return url


Address = Annotated[str, matching(ADDRESS, "Write an email address alone, such as ops@example.com.")]


class Email(Section):
    server: Annotated[str, matching(r"[A-Za-z0-9_.-]+:\d{1,5}", "Write it like smtp.example.com:587.")]
    """The mail server, as `NAME:PORT`."""
    sender: Address
    """The address that alerts come from."""
    to: Annotated[list[Address], BeforeValidator(listed_hosts)] = []
    """The addresses that they go to. The secret `alertEmail` adds to them."""
    user: Text | None = None
    """The login that goes with the secret `smtpPassword`."""
    tls: bool = True
    """Require STARTTLS."""


class Alerts(Section):
    webhook: Annotated[str, AfterValidator(_webhook)] | None = None
    """A URL to post alerts to. If it holds a token, use the secret `alertWebhook` instead."""
    email: Email | None = None
    """Send alerts by email."""
    after: Annotated[Count, Field(le=86400)] = 120
    """The seconds for which a fault must last before its alert fires."""
    first_token: Count = 10
    """First tokens count as slow when one in twenty takes this many seconds."""


class MonitoringPorts(Section):
    grafana: Port = 3000
    """Grafana's port."""
    prometheus: Port = 9090
    """Prometheus's port."""
    alertmanager: Port = 9093
    """Alertmanager's port."""


class Monitoring(Section):
    host: Text
    """The host that runs them, by name."""
    alerts: Alerts = Alerts()
    """When alerts fire, and where they go."""
    ports: MonitoringPorts = MonitoringPorts()
    """Their ports on that host."""
    expose: bool = False
    """Open Prometheus and Alertmanager to the network. They ask for no password."""
    interval: Annotated[Count, Field(le=60)] = 15
    """The seconds between two readings of the metrics."""
    history_days: Annotated[Count, Field(le=36500)] = 30
    """How long Prometheus keeps its readings."""
    history_gib: Annotated[Count, Field(le=1_000_000)] = 10
    """The most disk that they take, in GiB. The oldest go first."""
    prometheus_image: ImageName = "prom/prometheus:v3.5.0"
    """Prometheus's image. It reaches the host as `container.image` does."""
    alertmanager_image: ImageName = "prom/alertmanager:v0.28.1"
    """Alertmanager's image."""
    grafana_image: ImageName = "grafana/grafana:12.2.0"
    """Grafana's image."""
    archive: AbsolutePath | None = None
    """A `docker save` file on that host, which holds these images."""

    @property
    def images(self) -> dict[str, str]:
        """By program."""
        return {program: getattr(self, f"{program}_image") for program, _ in self.ports}
