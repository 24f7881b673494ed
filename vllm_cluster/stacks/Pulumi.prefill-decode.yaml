# Qwen3-32B split into prefill and decode on 2 x 8 H800, with the KV cache sent over InfiniBand.
# Two groups for each role keep the model split during an update. See docs/groups.md.
# To require an API key:  pulumi config set --secret apiKey --stack prefill-decode
config:
  vllm-cluster:platform: nvidia
  vllm-cluster:ssh: {user: root}
  # Put your servers here.
  vllm-cluster:hosts:
    - {name: a, address: 192.0.2.11}
    - {name: b, address: 192.0.2.12}
  vllm-cluster:container:
    image: vllm/vllm-openai:v0.18.0
  vllm-cluster:model:
    path: /data/Qwen3-32B
    name: qwen3
    # Used only if no host has the weights.
    source: {repo: Qwen/Qwen3-32B}
  vllm-cluster:serve:
    parallel: {tensor: 4}
  vllm-cluster:groups:
    prefill-a: {role: prefill, hosts: [{name: a, devices: 0-3}]}
    decode-a: {role: decode, hosts: [{name: a, devices: 4-7}]}
    prefill-b: {role: prefill, hosts: [{name: b, devices: 0-3}]}
    decode-b: {role: decode, hosts: [{name: b, devices: 4-7}]}
  vllm-cluster:router: {hosts: [a]}
