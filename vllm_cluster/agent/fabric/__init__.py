"""A host's part in `vllm-cluster fabric`."""
