"""The `vllm` and `ray` that run in a lab container. Standard library only."""
