"""One archive of all that a vendor's support asks for."""

import io
import json
import tarfile
import time
from pathlib import Path

from .. import __version__
from ..agent.host import support
from ..agent.host.support import redact
from ..agent.router import report
from ..agent.service import containers
from ..contract.target import Target
from ..plan import StackPlan
from ..plan.script import script_for
from ..plan.stack import ROUTER
from .common import reach
from .groups import label, labelled, nodes_on, to_look_at


def write_bundle(stack: StackPlan, group: str | None, diagnosis: str) -> Path:
    hosts = [labelled(stack, plan, node) for plan, node in nodes_on(stack, group, None)]
    with reach(hosts) as (fleet, unreachable):
        # Docker may be down, and a bundle is wanted most of all then.
        in_use, _ = fleet.attempt(lambda host: host.call(containers.in_use))
        names = {host.name: in_use.get(host.name) or host.target.container for host in fleet}
        by_host, failures = fleet.attempt(
            lambda host: host.call(support.collect, names[host.name], stack.spec.platform)
        )
    routers = [Target(label(stack, ROUTER, place.name), place.ssh, place.folder) for place in stack.routers]
    with reach(routers) as (reached, lost):
        by_router, refusals = reached.attempt(lambda host: host.call(report.support_files))
    by_host |= by_router
    about = {
        "version": __version__,
        "unreachable": unreachable | lost | {name: str(why) for name, why in (failures | refusals).items()},
    }
    texts = {
        "about.json": json.dumps(about, indent=2),
        "diagnosis.txt": diagnosis,
        "plan.sh": script_for(*to_look_at(stack, group)),
    }
    texts |= {f"{host}/{name}": text for host, files in by_host.items() for name, text in files.items()}
    path = Path(f"{stack.cluster}-{time.strftime('%Y%m%d-%H%M%S')}.tar.gz")
    path.touch(mode=0o600, exist_ok=False)
    with tarfile.open(path, "w:gz") as archive:
        for name, text in texts.items():
            data = redact(text).encode(errors="replace")
            entry = tarfile.TarInfo(f"{path.name.removesuffix('.tar.gz')}/{name}")
            entry.size, entry.mtime = len(data), int(time.time())
            archive.addfile(entry, io.BytesIO(data))
    return path
