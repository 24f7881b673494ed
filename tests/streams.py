"""Streaming clients, and what they must see of a drain."""

import json

from lab.streams import streaming

__all__ = ["assert_drained", "streaming"]


def assert_drained(outcomes):
    assert {outcome["kind"] for outcome in outcomes} - {"unreachable"} == {"whole", 503}
    refused = next(outcome for outcome in outcomes if outcome["kind"] == 503 and "health" in outcome)
    assert int(refused["retry"]) > 0 and refused["health"] == 503
    assert json.loads(refused["body"])["error"]["code"] == 503
