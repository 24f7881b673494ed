"""What the decoder's counters say of one probe."""

import pytest

from vllm_cluster.agent.engine.api import parse_metrics
from vllm_cluster.agent.router.kv_probe import fault_in

NAMES = "external_prefix_cache_hits_total", "nixl_bytes_transferred_sum", "nixl_num_failed_transfers_total"


def page(values):
    return parse_metrics("".join(f'vllm:{NAMES[at]}{{engine="1"}} {n}\n' for at, n in enumerate(values)))


@pytest.mark.parametrize(
    ("before", "after", "fault"),
    [
        ((5, 5, 5), (9, 9, 5), None),
        ((5, 5, 5), (5, 5, 5), "was offered none"),
        ((5, 5, 5), (9, 5, 5), "none arrived"),
        # Other clients' transfers succeed meanwhile.
        ((5, 5, 5), (9, 9, 6), "the transfer failed"),
        # Mooncake has no counters of its own.
        ((5,), (9,), None),
        ((5,), (5,), "was offered none"),
        ((), (), "was offered none"),
    ],
)
def test_only_a_rise_without_a_failure_is_proof(before, after, fault):
    found = fault_in(page(before), page(after))
    assert fault in found if fault else found is None
