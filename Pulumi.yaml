name: vllm-cluster
description: Multi-node vLLM on your own NVIDIA or Ascend servers
runtime:
  name: python
  options:
    virtualenv: venv
# State stays in ./.pulumi, so no account is needed. PULUMI_BACKEND_URL overrides this.
backend:
  url: file://.
