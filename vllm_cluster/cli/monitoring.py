"""`vllm-cluster monitoring`."""

from pathlib import Path
from typing import Annotated

import typer
import yaml

from ..monitoring.files import dashboard
from ..monitoring.rules import rule_file
from ..monitoring.scrape import jobs
from ..plan.monitoring import command_options, watch
from .common import ClusterOption, JsonOption, StackOption, notes, plan_of, print_json
from .stacks import load_stack


def monitoring(
    folder: Annotated[Path, typer.Argument(help="Where to write the three files.")] = Path("monitoring"),
    stack: StackOption = None,
    cluster: ClusterOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the scrape config, the rules and the dashboard, for a Prometheus and Grafana of your own.

    It reaches no host. Run it again after a change of hosts, groups or ports.

    Example: vllm-cluster monitoring /etc/prometheus/vllm --stack ascend
    """
    found = load_stack(stack, cluster)
    watched = watch(plan_of(found), command_options(found.stack, found.cluster))
    texts = {
        "scrape": (f"{watched.cluster}.scrape.yml", _as_yaml({"scrape_configs": jobs(watched)})),
        "rules": (f"{watched.cluster}.rules.yml", _as_yaml(rule_file(watched))),
        "dashboard": ("vllm-cluster.dashboard.json", dashboard()),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in texts.values():
        (folder / name).write_text(text, encoding="utf-8")
    paths = {part: str(folder / name) for part, (name, _) in texts.items()}
    if as_json:
        print_json(paths)
    else:
        print(*paths.values(), sep="\n")
    notes.print(
        "Name the first two under Prometheus's `scrape_config_files` and `rule_files`, and reload it. "
        "Import the third into Grafana."
    )


def _as_yaml(document: object) -> str:
    return yaml.safe_dump(document, sort_keys=False, width=110)
