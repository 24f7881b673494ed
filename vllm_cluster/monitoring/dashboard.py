"""Builds the dashboard with Grafana's SDK: `python -m vllm_cluster.monitoring.dashboard`.

The product reads only the file that this writes, since the SDK needs a later Python than users do.
"""

import string
from collections.abc import Iterator
from pathlib import Path

from grafana_foundation_sdk.builders import dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.builders.common import ReduceDataOptions, VizLegendOptions
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from ..contract import metrics
from ..contract.monitoring import ROUTER, STACK_LABEL, SUPERVISOR
from .queries import CHANGING, GROUP_UP, STOPPED, of_any_version

Panel = stat.Panel | table.Panel | timeseries.Panel

FILE = Path(__file__).with_suffix(".json")
_SOURCE = common.DataSourceRef("prometheus", "${source}")
_STACK = f'{STACK_LABEL}="$stack"'
_NODE = "{{host}} ({{group}})"
_STATES = {0: ("down", "red"), 1: ("serving", "green"), 2: ("changing", "blue"), 3: ("stopped", "gray")}


def text() -> str:
    board = (
        dashboard.Dashboard("vLLM cluster")
        .uid("vllm-cluster")
        .refresh("30s")
        .time("now-1h", "now")
        .timezone("browser")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .with_variable(dashboard.DatasourceVariable("source").label("Prometheus").type("prometheus"))
        .with_variable(_choice("stack", f"label_values({GROUP_UP}, {STACK_LABEL})"))
        .with_variable(
            _choice("group", f"label_values({GROUP_UP}{{{_STACK}}}, group)")
            .multi(True)
            .include_all(True)
            .all_value(".*")
            .current(model.VariableOption(selected=True, text="All", value="$__all"))
        )
    )
    rows = {
        "Is it up?": _up(),
        "Is it fast?": _fast(),
        "Is it full?": _full(),
        "Which host is at fault?": _hosts(),
    }
    ids = iter(range(1, 1000))
    for title, panels in rows.items():
        board.with_row(dashboard.Row(title).id(next(ids)))
        for panel in panels:
            board.with_panel(panel.id(next(ids)).datasource(_SOURCE))
    return JSONEncoder(sort_keys=True, indent=1).encode(board.build()) + "\n"


def _up() -> Iterator[Panel]:
    state = " or ".join(
        [
            f"max by (group) ({_of(GROUP_UP)} == 1)",
            f"3 * max by (group) ({_of(STOPPED)} == 1)",
            f"2 * max by (group) ({_of(CHANGING)} == 1)",
            f"max by (group) ({_of(GROUP_UP)})",
        ]
    )
    yield _states("Groups", state, "{{group}}", _STATES).span(16)
    routers = f'up{{{_STACK}, kind="{ROUTER}"}}'
    yield _states("Routers", routers, "{{host}}", _STATES).span(8).no_value("No router")
    alerts = f'max by (alertname, severity, group, host) (ALERTS{{{_STACK}, alertstate="firing"}})'
    yield _table("Firing alerts", alerts).no_value("None")
    answered = _rate("vllm:request_success_total", "group")
    yield _graph("Requests answered", "reqps", {"{{group}}": answered})
    responses = f'haproxy_frontend_http_responses_total{{{_STACK}, proxy="clients"}}'
    by_code = f"sum by (code) (rate({responses}[$__rate_interval]))"
    yield _graph("Answers of the routers", "reqps", {"{{code}}": by_code}).no_value("No router")


def _fast() -> Iterator[Panel]:
    yield _latency("Time to the first token", "time_to_first_token_seconds")
    yield _latency("Time between tokens", "inter_token_latency_seconds")
    yield _latency("Time for a whole request", "e2e_request_latency_seconds")
    tokens = {
        "{{group}} written": _rate("vllm:generation_tokens_total", "group"),
        "{{group}} read": _rate("vllm:prompt_tokens_total", "group"),
    }
    yield _graph("Tokens a second", "short", tokens).span(12)
    hits, asked = (
        of_any_version(f"prefix_cache_{name}_total", lambda whole: _rate(whole, "group"))
        for name in ("hits", "queries")
    )
    # Before vLLM's second engine, it gave the share itself.
    share = f"{hits} / ({asked} > 0) or avg by (group) ({_of('vllm:gpu_prefix_cache_hit_rate')} >= 0)"
    yield _graph("Prompts found in the prefix cache", "percentunit", {"{{group}}": share}).span(12).max(1)


def _full() -> Iterator[Panel]:
    used = of_any_version("kv_cache_usage_perc", lambda name: f"max by (group) ({_of(name)})")
    yield _graph("KV cache in use", "percentunit", {"{{group}}": used}).span(6).max(1)
    requests = {
        f"{{{{group}}}} {state}": f"sum by (group) ({_of(f'vllm:num_requests_{state}')})"
        for state in ("running", "waiting")
    }
    yield _graph("Requests now", "short", requests).span(6)
    yield _latency("Time in the queue", "request_queue_time_seconds").span(6)
    preempted = _rate("vllm:num_preemptions_total", "group")
    yield _graph("Requests put back for lack of cache", "reqps", {"{{group}}": preempted}).span(6)


def _hosts() -> Iterator[Panel]:
    fine = {0: ("fault", "red"), 1: ("fine", "green")}
    yield _states("Hosts", _of("up", f', kind="{SUPERVISOR}"'), _NODE, fine)
    cards = f"min by (host) ({_of(metrics.CARD_HEALTHY)} or {_of(metrics.CARDS_READABLE)})"
    yield _states("Cards", cards, "{{host}}", fine).no_value("No cards")
    links = f"min by (host) ({_of(metrics.LINK_UP)})"
    yield _states("Links", links, "{{host}}", fine).no_value("No links between hosts")
    failure = f"max by (group, member, cause) ({_of(metrics.LAST_FAILURE)}) * 1000"
    # As the whole table's unit, it would have Grafana read the names as dates too.
    ago = [model.DynamicConfigValue("unit", "dateTimeFromNow")]
    yield _table("Last failure of each group", failure, "when").override_by_name("when", ago).no_value("None")
    restarts = f"round(increase({_of(metrics.RESTARTS)}[1h]))"
    yield _graph("Restarts in the hour before", "short", {"{{group}}": restarts})
    yield _graph("Time for a probe", "s", {"{{group}} rank {{rank}}": _of(metrics.PROBE_DURATION)})
    card = "{{host}} card {{card}}"
    memory = f"{_of(metrics.CARD_MEMORY_USED)} / {_of(metrics.CARD_MEMORY_SIZE)}"
    yield _graph("Memory of the cards", "percentunit", {card: memory}).max(1)
    yield _graph("Temperature of the cards", "celsius", {card: _of(metrics.CARD_TEMPERATURE)})
    free = f"min by (host, disk) ({_of(metrics.DISK_FREE)})"
    yield _graph("Free disk", "bytes", {"{{host}} {{disk}}": free})


def _of(metric: metrics.Metric | str, more: str = "") -> str:
    return f'{metric if isinstance(metric, str) else metric.name}{{{_STACK}, group=~"$group"{more}}}'


def _rate(name: str, labels: str) -> str:
    return f"sum by ({labels}) (rate({_of(name)}[$__rate_interval]))"


def _latency(title: str, name: str) -> timeseries.Panel:
    buckets = of_any_version(f"{name}_bucket", lambda whole: _rate(whole, "group, le"))
    shares = {"median": 0.5, "95%": 0.95}
    queries = {f"{{{{group}}}} {word}": f"histogram_quantile({at}, {buckets})" for word, at in shares.items()}
    return _graph(title, "s", queries)


def _graph(title: str, unit: str, by_legend: dict[str, str]) -> timeseries.Panel:
    panel = timeseries.Panel().title(title).unit(unit).min(0).span(8).height(8)
    panel.legend(VizLegendOptions().show_legend(True))
    for letter, (legend, query) in zip(string.ascii_uppercase, by_legend.items(), strict=False):
        panel.with_target(_query(query, letter).legend_format(legend).range())
    return panel


def _states(title: str, query: str, legend: str, states: dict[int, tuple[str, str]]) -> stat.Panel:
    names = {str(at): model.ValueMappingResult(text=word, color=hue) for at, (word, hue) in states.items()}
    return (
        stat.Panel()
        .title(title)
        .span(8)
        .height(4)
        .with_target(_query(query).legend_format(legend).instant())
        .mappings([model.ValueMap(options=names)])
        .reduce_options(ReduceDataOptions().calcs(["lastNotNull"]))
        .text_mode(common.BigValueTextMode.VALUE_AND_NAME)
        .color_mode(common.BigValueColorMode.BACKGROUND)
        .graph_mode(common.BigValueGraphMode.NONE)
    )


def _table(title: str, query: str, value: str | None = None) -> table.Panel:
    """`value` names the column of values. Without it there is none."""
    columns = {"excludeByName": {"Time": True, "Value": not value}, "renameByName": {"Value": value or ""}}
    return (
        table.Panel()
        .title(title)
        .span(8)
        .height(8)
        .with_target(_query(query).format(PromQueryFormat.TABLE).instant())
        .with_transformation(model.DataTransformerConfig(id_val="organize", options=columns))
    )


def _query(query: str, letter: str = "A") -> prometheus.Dataquery:
    return prometheus.Dataquery().expr(query).ref_id(letter).datasource(_SOURCE)


def _choice(name: str, query: str) -> dashboard.QueryVariable:
    variable = dashboard.QueryVariable(name).label(name.title()).datasource(_SOURCE).query(query)
    return variable.refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)


if __name__ == "__main__":
    FILE.write_text(text(), encoding="utf-8")
