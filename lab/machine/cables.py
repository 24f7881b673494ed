"""The `ip -batch` scripts that connect a host to the controller's bridge."""

from .spec import Link

BRIDGE = "br0"
PREFIX = 24
IP_BATCH = ["ip", "-batch", "-"]
IP_BATCH_FORCED = ["ip", "-force", "-batch", "-"]


def plug(link: Link, host_pid: int) -> str:
    """Runs on the controller."""
    peer = f"name {link['name']} address {link['mac']} netns {host_pid}"
    return f"link add {link['port']} type veth peer {peer}\nlink set {link['port']} master {BRIDGE} up\n"


def configure(link: Link) -> str:
    """Runs on the host."""
    lines = [f"address replace {address}/{PREFIX} dev {link['name']}" for address in link["addresses"]]
    return "\n".join([*lines, f"link set {link['name']} up\n"])


def pull(links: list[Link]) -> str:
    """Runs on the controller, with -force: a cable may be gone already."""
    return "".join(f"link delete {link['port']}\n" for link in links)
