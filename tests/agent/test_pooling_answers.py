"""Which answers of an embedder or a reranker count as sane."""

import pytest

from vllm_cluster.agent.engine.pooling import PROBES, fault_in


def vectors(*rows):
    return {"data": [{"embedding": row} for row in rows]}


def scores(*values):
    return {"results": [{"relevance_score": value} for value in values]}


@pytest.mark.parametrize(
    ("task", "answer", "fault"),
    [
        ("embed", vectors([0.6, 0.8], [1, 0]), None),
        ("embed", vectors([0.6, 0.8]), "2 texts with 1 results"),
        ("embed", vectors([0.6, 0.8], [1]), "lengths [1, 2]"),
        ("embed", vectors([], []), "lengths [0]"),
        ("embed", vectors([0, 0], [0, 0]), "the same numbers"),
        ("embed", vectors([float("nan")], [1]), "NaN"),
        ("embed", vectors([None], [1]), "lacks the numbers"),
        ("embed", {"error": {"message": "no"}}, "lacks the numbers"),
        ("rerank", scores(8.8, -11.1), None),
        ("rerank", scores(0.5, 0.5), "the same numbers"),
        ("rerank", scores(float("inf"), 0), "infinity"),
        ("rerank", [], "lacks the numbers"),
    ],
)
def test_an_answer_is_judged_by_its_numbers(task, answer, fault):
    found = fault_in(answer, PROBES[task], trained=True)
    assert fault in found if fault else found is None


def test_dummy_weights_may_treat_all_texts_alike():
    assert fault_in(scores(0.5, 0.5), PROBES["rerank"], trained=False) is None
