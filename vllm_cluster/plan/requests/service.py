"""The requests that watch and change the service."""

from ...contract import service
from ...contract.status import Settings, Timeouts
from ..mounts import adapters_on
from ..types import Node, Plan
from .driver import hardware, waived_on


def observe(plan: Plan, node: Node) -> service.ObservedHost:
    wanted = service.Wanted(
        owner=node.identity,
        container=node.container_identity,
        starter=plan.spec.container.starter,
        weights=node.weights,
        api_key=bool(node.launch.api_key),
        hardware=hardware(plan, node),
        adapters=tuple(adapters_on(plan.spec, node.host).values()),
        weights_folder=node.weights_folder,
    )
    return service.ObservedHost(*node.target, wanted)


def admit(plan: Plan) -> service.AdmitRequest:
    return service.AdmitRequest([service.AdmitHost(*node.target, node.claim) for node in plan.nodes])


def handover(plan: Plan) -> service.HandoverRequest:
    hosts = [service.HandoverHost(*node.target, node.launch.container) for node in plan.nodes]
    return service.HandoverRequest(hosts)


def stage(plan: Plan, node: Node) -> service.Stage:
    """The settings are no part of the revision, so changing them restarts nothing."""
    serve = plan.spec.serve
    timeouts = Timeouts(**serve.timeouts.model_dump())
    settings = Settings(
        plan.spec.container.starter, waived_on(plan, node), timeouts, serve.restart_budget, serve.metrics_port
    )
    return service.Stage(**vars(node.launch), host=settings)


def endpoint(plan: Plan) -> service.EndpointRequest:
    serve, waived = plan.spec.serve, "serve-port" in waived_on(plan, plan.head)
    return service.EndpointRequest(
        api_key=bool(plan.head.launch.api_key),
        rdma="NCCL_IB_HCA" in plan.head.env and len(plan.nodes) > 1,
        take_over=plan.spec.container.take_over,
        dial=None if waived else service.Listener(serve.host, serve.port),
        hosts=[host(node) for node in plan.nodes],
    )


def host(node: Node) -> service.ServiceHost:
    return service.ServiceHost(*node.target, node.claim, node.container.name, node.cluster_address)
