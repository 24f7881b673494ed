"""Checks monitoring's host, brings it the images, and writes the configs.

It warns where another step would fail: after a failure Pulumi would not go on to remove what the service has
given up. The program makes the containers only if the output says READY.
"""

import base64
import os
import re
import secrets

from ..agent.host.support import redact
from ..agent.monitoring import service
from ..contract.monitoring import ADDRESS, WEBHOOK, ConfigRequest, Secrets
from ..monitoring.files import files_of
from ..remote import HostError, connect
from ..remote.bundle import zipapp, zipapp_name
from . import docker, images
from .findings import enforce, from_agents
from .output import progress, warn

READY, PASSWORD = "configured ", "password: "
WEBHOOK_SECRET, EMAIL_SECRET, SMTP_SECRET = (f"VLLM_CLUSTER_ALERT_{one}" for one in ("URL", "TO", "PASSWORD"))
UNAFFECTED = "The service is not affected. Mend this, and run `pulumi up` again."


def run(request: ConfigRequest) -> None:
    given = [os.environ.get(name, "") for name in (WEBHOOK_SECRET, EMAIL_SECRET, SMTP_SECRET)]
    try:
        password = _configure(request, Secrets(*given))
    except HostError as error:
        warn(f"monitoring was not changed: {redact(str(error), given)} {UNAFFECTED}")
    else:
        # The next step follows this output, which the state holds as a secret.
        print(f"{READY}{secrets.token_hex(6)}\n{PASSWORD}{password}")


def _configure(request: ConfigRequest, given: Secrets) -> str:
    settings = request.settings
    _check(request, given)
    with connect(request.hosts, progress) as fleet:
        host = fleet.head
        if request.installs_docker:
            docker.provide(host)
        enforce(from_agents(fleet.call(service.inspect, settings.ports)), request.waive, "")
        host.call(service.enter, host.target.owner, zipapp_name(), base64.b64encode(zipapp()).decode())
        by_key = {f"monitoring.{program}Image": one for program, one in request.images.items()}
        images.bring_each(by_key)
        names, texts = (
            {program: one.image for program, one in request.images.items()},
            files_of(settings, given),
        )
        return host.call(
            service.configure, texts, names, settings.ports, request.digest, host.target.containers
        )


def _check(request: ConfigRequest, given: Secrets) -> None:
    """The secrets, which no message may repeat."""
    email, to = request.settings.email, given.email.replace(",", " ").split()
    if given.webhook and not re.fullmatch(WEBHOOK, given.webhook):
        raise HostError("alertWebhook: this secret is not a URL that begins with http:// or https://.")
    if not all(re.fullmatch(ADDRESS, one) for one in to):
        raise HostError("alertEmail: this secret is not a list of email addresses, with commas between them.")
    if to and not email:
        raise HostError("alertEmail: it needs a mail server in monitoring.alerts.email.")
    if email and not (to or email.to):
        raise HostError("monitoring.alerts.email: it needs `to`, or the secret alertEmail.")
    if email and bool(email.user) != bool(given.smtp_password):
        raise HostError("monitoring.alerts.email.user and the secret smtpPassword go together.")
