# Qwen3.5-35B on cards 4-7 of one Atlas 800T A2, beside another service on cards 0-3.
# To require an API key:  pulumi config set --secret apiKey --stack ascend-single
config:
  vllm-cluster:platform: ascend
  vllm-cluster:ssh: {user: root}
  # Put your server here. The container is unprivileged, so it sees these four cards alone:
  # a privileged one sees all eight, and vLLM then takes the first four.
  vllm-cluster:hosts:
    - {name: head, address: 192.0.2.11, devices: 4-7}
  vllm-cluster:driver: {version: 25.5.2}
  vllm-cluster:container:
    image: quay.io/ascend/vllm-ascend:v0.18.0rc1-openeuler
    shmSize: 120g
  vllm-cluster:model:
    # On disk, not under /run, which is memory and is emptied by a reboot.
    path: /data/Qwen3.5-35B-A3B
    name: qwen3.5-35b
    # Used only if the host lacks the weights.
    source: {hub: modelscope, repo: Qwen/Qwen3.5-35B-A3B}
  vllm-cluster:serve:
    port: 8010
    parallel: {tensor: 4}
    # No `enforce-eager`, which slows every token, and no `allowed-local-media-path: /`,
    # which lets any client make the server read any file.
    args:
      performance-mode: interactivity
      # 5000 is too short for most uses; with no value the context is the model's 262144.
      max-model-len: 65536
      max-num-batched-tokens: 8192
      max-num-seqs: 128
      trust-remote-code: true
      async-scheduling: true
      additional-config: {enable_cpu_binding: true, multistream_overlap_shared_expert: true}
