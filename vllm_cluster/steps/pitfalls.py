"""Warns, in the preflight, of what has failed other people's starts although every other check passed."""

from collections.abc import Iterator, Mapping

from ..agent import accelerators
from ..agent.accelerators.ascend import pitfalls as ascend
from ..agent.preflight import pitfalls
from ..contract.findings import Finding
from ..contract.preflight import Host, ModelConfig, Request
from ..remote import Fleet
from .card_network import PING
from .findings import from_agents

_VOCABULARY_VARIABLES = ("TIKTOKEN_ENCODINGS_BASE", "TIKTOKEN_RS_CACHE_DIR")


def check(
    request: Request, fleet: Fleet[Host], image_env: Mapping[str, str], config: ModelConfig
) -> list[Finding]:
    """A host that cannot answer has its finding from another check."""
    spans_hosts, head = len(request.hosts) > 1, fleet.head.target
    found, _ = fleet.attempt(
        lambda host: host.call(
            pitfalls.check,
            request.platform,
            {**image_env, **(host.target.judged_env or {})},
            host.target.cards,
            request.ray,
            spans_hosts,
        )
    )
    found.setdefault(head.name, []).extend(_vocabulary(config, {**image_env, **(head.judged_env or {})}))
    has_card_ports = PING in accelerators.get(request.platform).fabric_check_ids
    if has_card_ports and spans_hosts and (head.flags or {}).get("enable-expert-parallel"):
        found[head.name] += _mesh(fleet)
    return from_agents(found)


def _vocabulary(config: ModelConfig, env: Mapping[str, str]) -> Iterator[Finding]:
    if config.get("model_type") == "gpt_oss" and not any(map(env.get, _VOCABULARY_VARIABLES)):
        yield Finding(
            "vocabulary",
            "gpt-oss downloads its tokenizer's vocabulary at each start, after the weights have loaded. "
            "On a site without internet, put o200k_base.tiktoken and cl100k_base.tiktoken in a folder, "
            "add it to container.mounts, and name it in TIKTOKEN_ENCODINGS_BASE in serve.env.",
            "warning",
        )


def _mesh(fleet: Fleet[Host]) -> list[Finding]:
    """`npu-ping` has tried cards of the same rank. One more ping shows whether the others are joined."""
    head, peer = fleet.sessions[:2]
    if len(peer.target.cards) < 2:
        return []
    card, other = head.target.cards[0], peer.target.cards[1]
    addresses, _ = Fleet([peer]).attempt(lambda host: host.call(ascend.roce_address, other))
    if not (address := addresses.get(peer.name)):
        return []
    reached, _ = Fleet([head]).attempt(lambda host: host.call(ascend.reaches, card, address))
    if reached.get(head.name, True):
        return []
    message = (
        f"NPU {card} does not reach {peer.name}'s NPU {other} ({address}), as with cables from card to card. "
        "The operators of expert parallelism may need every pair of cards. "
        "Join the cards through a switch, or turn enable-expert-parallel off."
    )
    return [Finding("npu-mesh", message, "warning")]
