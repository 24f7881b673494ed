"""The dashboard's file, and its queries on the metrics that each version of vLLM was recorded to have."""

import json

import pytest

from tests.monitoring import promtool
from tests.monitoring.panels import queries
from tests.monitoring.promtool import History
from tests.support import ROOT
from vllm_cluster.contract import metrics
from vllm_cluster.monitoring.files import dashboard

RECORDINGS = sorted((ROOT / "lab/engine/emulated/recordings").glob("*.json"))


def test_the_file_is_what_grafanas_sdk_builds():
    pytest.importorskip("grafana_foundation_sdk", reason="it needs Python 3.11")
    from vllm_cluster.monitoring.dashboard import text

    assert dashboard() == text(), "Run `python -m vllm_cluster.monitoring.dashboard`."


def test_no_panel_covers_another():
    places = [panel["gridPos"] for panel in json.loads(dashboard())["panels"]]
    cells = [(x + at["x"], y + at["y"]) for at in places for x in range(at["w"]) for y in range(at["h"])]

    assert len(cells) == len(set(cells)) and max(x for x, _ in cells) == 23


@promtool.needed
@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.stem)
def test_every_panel_has_data(recording, tmp_path):
    history = History(10).stop_serving("worker3")
    for entry in json.loads(recording.read_text())["metrics"]:
        name, kind = entry.split()
        for bound in ("1.0", "+Inf") if kind == "histogram" else ():
            history.set("engine", "head", f"{name}_bucket", lambda minute: minute, le=bound)
        if kind != "histogram":
            history.set("engine", "head", name, lambda minute: minute)
    for metric in metrics.ALL:
        if not any(name.startswith(metric.name + "{") for *_, name in history.series):
            history.set("supervisor", "head", metric, 1, **dict.fromkeys(metric.labels, "0"))
    history.set("router", "head", "haproxy_frontend_http_responses_total", 1, proxy="clients", code="2xx")

    # NaN is no data either, and is not 0 or more.
    history.expect(tmp_path, {f"group(({text}) >= 0)": [{}] for _, text in queries(history.watch.cluster)})
