"""Shell scripts that mark a host as the cluster's, and that clean it. They must work without the agent.

A host has a mark for each name that it has in the stack. Pulumi deletes an old name after it has made the new
one, so the folder goes with its last owner.
"""

from pathlib import PurePosixPath
from shlex import quote

from ..agent.host.lease import socket_name
from ..agent.service import starter
from ..contract import files
from ..contract.container import FOLDER_LABEL
from ..plan import Place


def mark(node: Place, is_new: bool = False, keep: bool = False) -> str:
    """`is_new`: the state lacks this host, so a container of its name is a stray.

    `keep` adds an owner that the delete script in an earlier version's state does not remove.
    """
    private, own = quote(files.private_folder(node.folder)), f"./{node.identity}"

    def write(name: str, text: str = "") -> str:
        return f'{{ printf %s "{text}" > {private}/mark && mv -fT {private}/mark {name}; }}'

    owners = f"{quote(node.folder)}/{files.OWNERS}"
    commands = [
        f"{{ [ ! -L {owners} ] || rm {owners}; }}",
        f"mkdir -p {owners} {private}",
        _enter_owners(node),
    ]
    if is_new:
        commands += [f"rm -rf {_replaced(node)}", write(own, files.NEW_OWNER)]
    else:
        commands += [f"{{ [ -f {own} ] || {write(own)}; }}", *([write(files.KEEPER)] if keep else [])]
    return " && ".join(commands)


def require_free(cluster: str) -> str:
    """Fails while an `up` holds the lease. It waits a little, as our own may just be letting go."""
    return f"""\
for pause in 1 1 1 ""; do
  grep -qF @{socket_name(cluster)} /proc/net/unix || break
  [ "$pause" ] || {{ echo "another operator is changing this cluster. Wait for that run to end."; exit 1; }}
  sleep $pause
done"""


def removal(cluster: str, node: Place) -> str:
    """`remove N` cleans the host, unless `cancel` came first with N or more."""
    folder, private = quote(node.folder), quote(files.private_folder(node.folder))
    agent, above = quote(files.host_agent(node.folder)), str(PurePosixPath(node.folder).parent)
    labels = " ".join(quote(f"{label}={node.folder}") for label in (starter.LABEL, FOLDER_LABEL))
    # A stateDir of the user's own choosing may have been there before us.
    tidy = f"\nrmdir {quote(above)} 2>/dev/null || :" if above.endswith("vllm-cluster") else ""
    return f"""\
[ $1 != cancel ] || {{ mkdir -p {_replaced(node)} && cd {_replaced(node)} && mkdir -p $(seq $2); exit; }}
[ ! -d {_replaced(node)}/$2 ] || exit 0
{require_free(cluster)}
if {_enter_owners(node)}; then
  rm -f ./{node.identity} ./{files.KEEPER}
  [ -z "$(ls)" ] || exit 0
fi 2>/dev/null
cd /
if [ -e {agent} ]; then python3 -IS {agent} clean || exit 1; fi
for label in {labels}; do
  docker ps -aq --filter "label=$label" 2>/dev/null | xargs -r docker rm -f || exit 1
done
rm -rf {folder} {private} || exit 1{tidy}"""


def _enter_owners(node: Place) -> str:
    """A container can write the folder, and so could make `owners` a link to any place."""
    folder, owners = quote(node.folder), files.OWNERS
    return f'cd -P {folder} && here=$PWD && cd -P {owners} && [ "$PWD" = "$here/{owners}" ]'


def _replaced(node: Place) -> str:
    return quote(f"{files.private_folder(node.folder)}/{files.REPLACED}/{node.identity}")
