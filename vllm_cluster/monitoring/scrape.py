"""Prometheus's scrape jobs."""

from typing import Any

from ..contract import metrics
from ..contract.monitoring import CERTIFICATE, STACK_LABEL, Scraped, Watch
from ..contract.router import CERTIFICATE_PATH

_LONGEST_SCRAPE_SECONDS = 10


def jobs(watch: Watch) -> list[dict[str, Any]]:
    """Their names have the cluster's, so that one Prometheus can take those of several."""
    by_job: dict[tuple[str, bool], list[Scraped]] = {}
    for target in watch.targets:
        by_job.setdefault((target.kind, target.tls), []).append(target)
    return [_job(watch, kind, tls, targets) for (kind, tls), targets in by_job.items()]


def _job(watch: Watch, kind: str, tls: bool, targets: list[Scraped]) -> dict[str, Any]:
    common = {STACK_LABEL: watch.cluster, "kind": kind}
    job = {
        "job_name": f"{watch.cluster}-{kind}{'-tls' if tls else ''}",
        "scrape_interval": f"{watch.interval}s",
        "scrape_timeout": f"{min(watch.interval, _LONGEST_SCRAPE_SECONDS)}s",
        "metrics_path": CERTIFICATE_PATH if kind == CERTIFICATE else metrics.PATH,
        "static_configs": [{"targets": [one.address], "labels": common | one.labels} for one in targets],
    }
    # An engine's certificate is for a name that the stack does not know.
    return job | ({"scheme": "https", "tls_config": {"insecure_skip_verify": True}} if tls else {})
