"""A first request that a user can try."""

from ..spec.model import Model
from ..spec.values import Document

_EXAMPLES: dict[str, tuple[str, Document]] = {
    "generate": ("/chat/completions", {"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 64}),
    "embed": ("/embeddings", {"input": "Hello"}),
    "rerank": ("/rerank", {"query": "a cat", "documents": ["tax law", "a kitten"]}),
}


def example_request(model: Model) -> tuple[str, Document]:
    """Its path below `/v1`, and its body."""
    path, body = _EXAMPLES[model.task]
    return path, {"model": model.served_name, **body}
