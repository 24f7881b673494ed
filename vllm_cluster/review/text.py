"""The block that `preview` and `up` print."""

from collections.abc import Iterator, Sequence

from ..plan import Plan
from ..plan.build import DEFAULT_NAME
from .deployed import Deployed, Running
from .edits import Edits, edits_of
from .effect import Effect, Service, effect_of
from .words import block, listed

ASSUMPTION = "What follows assumes that the values which are not known yet will differ."
_RETRY = "Mend the cause, and run `pulumi up` again."


def review(
    running: Running,
    wanted: Deployed,
    plan: Plan,
    drift: Sequence[str] = (),
    unknown: Sequence[str] = (),
    name: str = DEFAULT_NAME,
    others: Sequence[str] = (),
) -> str | None:
    """None if nothing changes. `unknown` are the keys for which the plan has only a stand-in.

    `others` are the lines about what changes beside the engine.
    """
    edits = edits_of(running.deployed, wanted, plan, unknown) if running.deployed else {}
    effect = effect_of(running, wanted, plan, edits)
    causes = [*(f"{key}: {edit}" for key, edit in edits.items()), *(f"Drift: {found}" for found in drift)]
    causes = [*first_deployment(running, effect, plan), *causes] or other_cause(running, wanted, effect)
    causes += others
    if not causes:
        return None
    if unknown and running.deployed:
        causes.append(ASSUMPTION)
    if effect.refused:
        return block(name, [*causes, *refusal(effect.drivers)])
    cost = [
        f"Downtime: {downtime(running, effect, plan)}.",
        f"If it fails: {failure(running, effect, plan, edits)}",
    ]
    return block(name, [*causes, *acts(effect, plan), *cost])


def first_deployment(running: Running, effect: Effect, plan: Plan) -> Iterator[str]:
    if running.deployed:
        return
    spec = plan.spec
    what = f"{spec.model.served_name} from {spec.model.path}, on {spec.container.image}, at {plan.url}"
    if effect.service is Service.ABSENT:
        yield f"A first deployment: {what}."
    else:
        yield f"The hosts run this cluster, but the state does not say with which keys. Deploys {what}."


def other_cause(running: Running, wanted: Deployed, effect: Effect) -> list[str]:
    if running.unfinished:
        return ["The last `up` did not finish. This one returns to the keys of the last that did."]
    if effect.new_revision:
        return ["No key that the state knows of differs, but the containers or the engines' settings do."]
    if running.deployed and running.deployed.agent != wanted.agent:
        return ["Another version of vllm-cluster goes to the hosts."]
    return []


def refusal(hosts: Sequence[str]) -> Iterator[str]:
    yield f"{listed(hosts)}: the driver must change, which driver.allow does not permit."
    yield "Downtime: none, since `up` will stop at its checks."
    yield "If it fails: nothing was changed."


def acts(effect: Effect, plan: Plan) -> Iterator[str]:
    yield from _drivers(effect, plan)
    yield f"{_engines(effect, plan)} {_containers(effect, plan)}"
    if effect.leaving:
        yield f"Cleans {listed(effect.leaving)} afterwards, and no longer uses {_them(effect.leaving)}."
    if effect.starts and (manual := plan.spec.container.take_over):
        yield f"Stops {listed(manual)}, wherever running (container.takeOver)."


def _drivers(effect: Effect, plan: Plan) -> Iterator[str]:
    allow = plan.spec.driver.allow
    for hosts, condition in ((effect.drivers, ""), (effect.unseen_drivers, ", where it differs")):
        if hosts and "install" not in allow:
            yield f"Reboots {listed(hosts)} to load the installed driver{condition}."
        elif hosts:
            then = "reboots {}" if "reboot" in allow else "stops for you to reboot {}"
            yield f"Changes the driver on {listed(hosts)}{condition}, and {then.format(_them(hosts))}."


def _engines(effect: Effect, plan: Plan) -> str:
    names = [node.name for node in plan.nodes]
    engines = f"the engine{'s' if names[1:] else ''} on {listed(names)}"
    if effect.starts:
        verb = "Restarts" if effect.service is Service.SERVING and not effect.beside else "Starts"
        return f"{verb} {engines}."
    if effect.service is Service.STOPPED:
        return "Starts nothing: the stack stays stopped."
    if effect.may_start:
        reason = "a driver changes" if effect.unseen_drivers else "the unfinished change is what runs"
        return f"Restarts {engines} only if {reason}."
    return "Restarts nothing."


def _containers(effect: Effect, plan: Plan) -> str:
    new = effect.new_containers
    if not new:
        return f"The container{' stays' if len(plan.nodes) == 1 else 's stay'}."
    return f"Makes {'new containers' if new[1:] else 'a new container'} on {listed(new)}."


def downtime(running: Running, effect: Effect, plan: Plan) -> str:
    start, drain = _start(running.start_seconds), plan.spec.serve.timeouts.drain
    if effect.drivers or effect.unseen_drivers:
        start = f"{'the' if effect.drivers else 'any'} driver's install and reboot, and then {start}"
    if effect.service is Service.ABSENT:
        manual = plan.spec.container.take_over
        return (
            "the whole start, for the clients of what is taken over"
            if manual
            else "none, as nothing serves yet"
        )
    if effect.service is Service.STOPPED:
        return "none, as the stack is stopped" + (f". Starting takes {start}" if effect.starts else "")
    if effect.service is Service.DOWN:
        return f"the service is down now. Starting takes {start}"
    if effect.beside:
        return f"none, as the old hosts serve until the new ones answer. Clients must then use {plan.url}"
    outage = start + (f", after draining for up to {drain} s" if drain else ", with no draining")
    return outage if effect.starts else f"none, or else {outage}" if effect.may_start else "none"


def _start(seconds: int | None) -> str:
    if seconds is None:
        return "one start of the engine (none has been measured yet)"
    minutes = (seconds + 30) // 60
    if seconds < 90:
        return f"about {seconds} s (as long as the last start took)"
    return f"about {minutes} minutes (the last start took {seconds // 60}m {seconds % 60}s)"


def failure(running: Running, effect: Effect, plan: Plan, edits: Edits) -> str:
    serves = "what serves now" if effect.service is Service.SERVING else "what served last"
    if effect.service is Service.ABSENT:
        manual = "what was taken over starts again"
        return f"{manual if plan.spec.container.take_over else 'there is nothing to roll back to'}. {_RETRY}"
    if effect.drivers or effect.unseen_drivers:
        rest = f" The other changes roll back to {serves}." if effect.new_revision else ""
        return f"a driver is not rolled back, and the service is down until `up` finishes it.{rest}"
    if not (effect.starts or effect.may_start):
        return "the stack stays stopped." if running.stopped else "the service goes on as it is."
    if effect.beside:
        return "the old hosts go on serving."
    if effect.moves_folder:
        return "no rollback, since the hosts' folder moves. Restore the old keys, and run `pulumi up`."
    if effect.lost_containers:
        return f"no rollback, since a container of the old service is gone or stopped. {_RETRY}"
    if not (effect.new_revision or effect.new_containers or effect.may_start):
        if effect.service is Service.SERVING:
            return "no rollback, since only a secret changes. Restore its old value, and run `pulumi up`."
        return f"the service stays down. {_RETRY}"
    if "apiKey" in edits and running.deployed:
        if "apiKey" not in running.deployed.secrets:
            return f"rolls back to {serves}, which asks for no key."
        if plan.head.launch.api_key:
            key = "but with the new" if running.deployed.has_head(plan) else "with the old"
            return f"rolls back to {serves}, {key} apiKey."
    return f"rolls back to {serves}."


def _them(names: Sequence[str]) -> str:
    return "them" if names[1:] else "it"
