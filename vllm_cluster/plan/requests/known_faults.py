"""What `preview` and `check` judge ahead of the steps."""

from ...contract.known_faults import Request
from ..mounts import adapters_on
from ..types import Plan
from . import driver, preflight


def request(plan: Plan) -> Request:
    model = plan.spec.model
    sources = [node for node in plan.nodes if model.from_host in (None, node.name)]
    on_hosts = {node.name: adapters_on(plan.spec, node.host) for node in sources}
    return Request(
        platform=plan.spec.platform,
        revision=plan.revision,
        hosts=preflight.request(plan).hosts,
        model_sources={node.name: node.weights for node in sources if not model.source},
        from_host=model.from_host,
        drivers={node.name: wanted for node in plan.nodes if (wanted := driver.request(plan, node))},
        waive=plan.spec.checks.waive,
        adapter_sources={
            name: {host: paths[name] for host, paths in on_hosts.items()}
            for name, adapter in model.adapters.items()
            if not adapter.source
        },
        own_paths=[node.name for node in plan.nodes if node.host.model_path],
    )
