"""What a page may launch and a stack cannot express. It is refused by name, never left out."""

import re
from collections.abc import Iterator

from ..platforms import platform_called
from ..platforms.connector import FLAG
from .launches import Launch
from .servers import Server
from .values import number
from .words import shown, unknown_names


def unsupported(launch: Launch, platform: str | None) -> list[str]:
    causes = [cause for server in launch.servers for cause in _of_server(server, launch, platform)]
    return list(dict.fromkeys(map(shown, causes)))


def _needs_a_partner(server: Server) -> bool:
    return bool(
        re.search(r"Nixl|P2p|Mooncake(Layerwise)?Connector(V1)?$", str(server.transfer.get("kv_connector")))
    )


def _of_server(server: Server, launch: Launch, platform: str | None) -> Iterator[str]:
    flags, transfer = server.flags, server.transfer
    needed = " ".join(
        str(value) for name, value in flags.items() if not re.search(r"^model$|rank$|addr|^host$|key$", name)
    )
    if arguments := sorted({name for name in unknown_names(needed) if name.isdecimal()}):
        kind = "prefill/decode script" if server.role else "script"
        yield (
            f"The {kind} takes its values as arguments (${', $'.join(arguments)}) from a launcher, which is "
            f"not read. Pass each, as in --set {arguments[0]}=VALUE."
        )
    if flags.get("omni") and "omni" not in server.model.lower():
        yield "--omni serves pictures or sound here. A stack's models generate text, embed or rerank."
    if "ec-transfer-config" in flags:
        yield "It runs the encoder apart (--ec-transfer-config). A stack splits only prefill and decode."
    if (number(flags.get("prefill-context-parallel-size")) or 1) > 1:
        yield "--prefill-context-parallel-size needs cards that serve.parallel cannot count. Leave it out."
    if re.search("kv_(producer|consumer)", str(transfer or flags.get(FLAG))) and not launch.is_split:
        other = "decode" if server.role == "prefill" else "prefill"
        yield f"It is the {server.role} half of prefill/decode, with no {other} command. Add that."
    elif _needs_a_partner(server) and not launch.is_split and (server.role or launch.servers[1:]):
        yield "It sends KV between servers, and does not say which is prefill and which decode. Set kv_role."
    elif launch.is_split and platform and transfer:
        ours = platform_called(platform).connector_kind.name
        if (theirs := transfer.get("kv_connector")) != ours:
            yield (
                f"Its prefill and decode halves use {theirs}, and a stack's groups use {ours} on {platform}. "
                "Choose another launch, or see docs/groups.md."
            )
    if launch.is_split and not server.role:
        yield "It has a whole server beside prefill and decode halves. Import each by itself."
