"""Puts a stack's keys together from one launch."""

import json
import math

from ..spec.values import Document
from .container import container_for, image_for, on_host, platform_for
from .environment import variables_for
from .found import Found
from .groups import as_groups, hosts_of_servers, without_pairing
from .hosts import hosts_for
from .launches import Launch
from .machine import driver_for, fabric_for
from .model import folders_of_workers, model_for
from .nodes import Node
from .notes import Notes
from .options import SIZES, Options
from .serve import parallel_for, serve_for
from .servers import Server
from .unsupported import unsupported
from .values import without_empty


def assemble(launch: Launch, found: Found, options: Options, notes: Notes) -> Document:
    platform = platform_for(launch.hardware, found, options, notes)
    if causes := unsupported(launch, platform):
        for cause in causes:
            notes.ask(cause)
        notes.refuse_if_asked()
    if not launch.hardware.is_foreign and not launch.hardware.fits(options.wanted):
        notes.add(
            "check", f"the launch is written for {launch.hardware}, and your options are for {options.wanted}"
        )
    if len(launch.servers) == 1:
        keys = _keys_of(launch.servers[0], platform, found, options, notes)
    else:
        for server in launch.servers if launch.is_split else ():
            without_pairing(server, notes)
        own_options = hosts_of_servers(launch, options, notes)
        stacks = [
            _keys_of(one, platform, found, own, notes)
            for one, own in zip(launch.servers, own_options, strict=True)
        ]
        notes.refuse_if_asked()
        keys = as_groups(launch, stacks, found, notes)
    notes.refuse_if_asked()
    hardware = options.wanted.refined(launch.hardware)
    driver, fabric = (of(platform, hardware, found, notes) for of in (driver_for, fabric_for))
    return without_empty(
        {"platform": platform, "hosts": keys["hosts"], "driver": driver, "fabric": fabric} | keys
    )


def _keys_of(server: Server, platform: str | None, found: Found, options: Options, notes: Notes) -> Document:
    """Those of a stack that has this server alone."""
    nodes, head = server.nodes, server.nodes[0]
    if server.lacks_head:
        notes.add("check", "only a worker's command was found, so the head gets the same flags")
    parallel = parallel_for(server.flags, bool(server.rays), options, notes)
    hosts = hosts_for(server, math.prod(parallel.get(kind, 1) for kind in SIZES), options, notes)
    model = model_for(head, found, options, notes)
    shared_env, *own_env = variables_for(nodes, found.used_variables, notes)
    serve = serve_for(nodes, parallel, notes) | {"env": shared_env, "tls": _tls(head)}
    folders = folders_of_workers(nodes, model["path"], options, notes)
    for index, (host, env) in enumerate(zip(hosts[1:], own_env, strict=False), start=1):
        host |= without_empty({"modelPath": folders.get(index), "env": env})
    values = [json.dumps(value, ensure_ascii=False) for value in (serve["args"] | shared_env).values()]
    image = image_for(server, platform, found, options, notes)
    return {
        "hosts": hosts,
        "container": without_empty(container_for(nodes, image, values, notes)),
        "model": without_empty(model | {"source": without_empty(model["source"] or {})}),
        "serve": without_empty(serve),
    }


def _tls(head: Node) -> dict[str, str]:
    flags, keys = head.flags or {}, {"certFile": "ssl-certfile", "keyFile": "ssl-keyfile"}
    return {key: on_host(str(flags[flag]), head.container) for key, flag in keys.items() if flag in flags}
