from ..types import Json, Plan


def request(plan: Plan) -> Json:
    spec = plan.spec
    hardware = {
        "platform": spec.platform,
        "driver": spec.driver.version,
        "firmware": spec.driver.firmware,
        "tls": spec.fabric.tls,
        "spans_hosts": len(plan.nodes) > 1,
    }
    hosts = []
    for node in plan.nodes:
        wanted = {
            "owner": node.identity,
            "container": node.container_identity,
            "wants_starter": spec.container.starter,
            "weights": node.weights,
            "api_key": node.launch.get("apiKey", False),
            "hardware": hardware | {"cards": node.cards},
        }
        hosts.append(node.target() | {"wanted": wanted})
    return {"revision": plan.revision, "hosts": hosts}
