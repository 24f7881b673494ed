"""Whether the model does what model.task says, and whether vLLM can load its adapters."""

from collections.abc import Iterator

from ..agent.engine.model_files import ADAPTER_CONFIG
from ..agent.engine.tasks import CLASSIFY, POOLING, recognise
from ..agent.engine.vllm_versions import LORA_RANKS, lora_rank_for
from ..contract.findings import Finding
from ..contract.launch import Flags
from ..contract.preflight import ModelFolder

_NOUNS = {
    "generate": "a model that generates text",
    "embed": "an embedding model",
    "rerank": "a rerank model",
    CLASSIFY: "a classifier with several labels",
    POOLING: "a model that generates no text",
}


def task_findings(task: str, folder: ModelFolder, flags: Flags) -> Iterator[Finding]:
    if task == "embed" and folder.lacks_pooling:
        fault = f"the model lacks {folder.lacks_pooling}, so its embeddings may be wrong"
        yield Finding("pooling", f"{fault}. Add that file from the model's repository.")
    found = recognise(folder.config or {}, folder.pools, flags)
    if found is None or found.task == task or (found.task == POOLING and task != "generate"):
        return
    fault = f"model.task is {task}, but vLLM takes this for {_NOUNS[found.task]}: {found.evidence}"
    advice, level = f"Set model.task to {found.task}", "error"
    if found.task == CLASSIFY:
        advice = "No model.task can probe it. Choose a model that generates, embeds or reranks"
    elif found.task == POOLING:
        advice = "Set model.task to embed or rerank"
    elif found.by_flag:
        advice += ", or remove that flag"
    if (found.task, task) == ("embed", "rerank"):
        advice, level = f"It will rank by the similarity of embeddings. {advice} to probe those", "warning"
    elif (found.task, task) == ("generate", "embed") and not found.by_flag:
        advice, level = "It will be started as an embedder. If it is none, remove model.task", "warning"
    elif (found.task, task) == ("generate", "rerank") and not found.by_flag:
        advice += ". If it is a reranker, add the hf-overrides that its model card names to serve.args"
    yield Finding("task", f"{fault}. {advice}.", level)


def adapter_findings(ranks: dict[str, int | None], flags: Flags) -> Iterator[Finding]:
    """`ranks` are by the adapters' names."""
    limit, enough = flags.get("max-lora-rank"), lora_rank_for(max(filter(None, ranks.values()), default=0))
    for name, rank in ranks.items():
        if rank is None:
            fault = f"the {ADAPTER_CONFIG} of the adapter `{name}` gives no rank `r`"
            yield Finding("adapter", f"{fault}. Name a LoRA adapter in PEFT's format.")
        elif rank > LORA_RANKS[-1]:
            fault = f"the adapter `{name}` has the rank {rank}, and vLLM takes at most {LORA_RANKS[-1]}"
            yield Finding("adapter", f"{fault}. Merge it into the model.")
        elif isinstance(limit, int) and rank > limit:
            fault = f"the adapter `{name}` has the rank {rank}, above max-lora-rank {limit}"
            yield Finding("adapter", f"{fault}. Set that to {enough or rank} in serve.args, or remove it.")
