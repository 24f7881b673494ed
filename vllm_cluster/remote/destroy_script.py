"""The script that `destroy` runs on the operator's machine.

No program runs then, and the state may be a colleague's. So it needs only `sh` and the operator's own `ssh`.
"""

import shlex
from collections.abc import Mapping, Sequence

from ..plan import Place

_ON_HOST = r"""on() {
  name=$1; shift
  said=$(printf '{\n%s\n} </dev/null\n' "$script" | ssh "$@" "sh -s $arguments" 2>&1) && return
  [ $? != 255 ] || said="SSH failed ($(printf %s "$said" | tr -d '\r' | tail -n 1)). If the host is gone for \
good, run \`vllm-cluster forget $name\`, and then this command again."
  printf '%s\n' "$name: $said"
}"""


def on_hosts(script: str, nodes: Sequence[Place], options: Mapping[str, list[str]], outcome: str) -> str:
    """Runs `script` on all hosts at once, with the words of its own first argument. Reports every failure."""
    logins = [
        f"  {shlex.join(['on', node.name, *options.get(node.name, []), '-T', '--', node.host.address])} &"
        for node in nodes
    ]
    return "\n".join(
        [
            f"arguments=$1 script={shlex.quote(script)}",
            _ON_HOST,
            "on_all() {",
            *logins,
            "  wait",
            "}",
            "faults=$(on_all)",
            f"""[ -z "$faults" ] || {{ printf '%s\\n' "$faults" {shlex.quote(outcome)} >&2; exit 1; }}""",
        ]
    )


def without_hosts(script: str, identities: Sequence[str]) -> str:
    """`identities` are those of the nodes to leave out."""

    def stays(line: str) -> bool:
        words = line.split()
        return not (line.startswith("  on ") and f"{words[1]}-{words[-2]}" in identities)

    return "\n".join(filter(stays, script.split("\n")))
