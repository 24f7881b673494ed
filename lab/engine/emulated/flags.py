"""The flags of `vllm serve`, by kind. `name>=A<B` exists from version A until before B."""

SWITCHES = """
    enforce-eager trust-remote-code enable-prefix-caching enable-chunked-prefill enable-auto-tool-choice
    enable-expert-parallel>=0.8.0 headless>=0.9.0 async-scheduling>=0.10.0 data-parallel-hybrid-lb>=0.10.0
    data-parallel-external-lb>=0.11.1 enable-reasoning<0.10.0 disable-log-requests<0.17.0
    enable-log-requests>=0.10.1 enable-log-outputs>=0.10.1 disable-log-stats disable-custom-all-reduce
    disable-sliding-window disable-cascade-attn>=0.8.0 disable-uvicorn-access-log>=0.8.0 disable-fastapi-docs
    enable-lora enable-sleep-mode enable-eplb>=0.9.2 enable-dbo>=0.11.0 enable-prompt-tokens-details
    enable-request-id-headers enable-force-include-usage>=0.9.2 enable-server-load-tracking>=0.8.0
    skip-tokenizer-init skip-mm-profiling>=0.10.1 language-model-only>=0.17.0 calculate-kv-scales
    disable-hybrid-kv-cache-manager>=0.9.1 disable-frontend-multiprocessing allow-credentials
    enable-ssl-refresh>=0.8.0 ray-workers-use-nsight return-tokens-as-token-ids use-tqdm-on-load>=0.8.0
    enable-prompt-embeds>=0.9.0 disable-chunked-mm-input>=0.8.5 aggregate-engine-logging>=0.11.1
"""
INTEGERS = """
    port tensor-parallel-size pipeline-parallel-size data-parallel-size>=0.8.0 data-parallel-size-local>=0.9.0
    data-parallel-start-rank>=0.9.0 data-parallel-rpc-port>=0.9.0 data-parallel-rank>=0.9.2
    api-server-count>=0.9.1 nnodes>=0.11.1 node-rank>=0.11.1 master-port>=0.11.1 max-num-seqs seed block-size
    max-logprobs max-loras max-lora-rank max-cpu-loras max-log-len num-gpu-blocks-override ssl-cert-reqs
    max-parallel-loading-workers distributed-timeout-seconds>=0.18.0 shutdown-timeout>=0.18.0
    decode-context-parallel-size>=0.10.2 prefill-context-parallel-size>=0.12.0 stream-interval>=0.11.1
    long-prefill-token-threshold>=0.8.0 max-num-partial-prefills>=0.8.0 max-seq-len-to-capture<0.11.0
    num-scheduler-steps<0.10.1 max-cudagraph-capture-size>=0.11.1
"""
SIZES = "max-model-len max-num-batched-tokens kv-cache-memory-bytes>=0.10.2"
FLOATS = "gpu-memory-utilization swap-space cpu-offload-gb mm-processor-cache-gb>=0.10.1"
DOCUMENTS = """
    compilation-config speculative-config>=0.8.0 additional-config>=0.7.3 hf-overrides rope-scaling<0.11.1
    override-generation-config mm-processor-kwargs kv-transfer-config kv-events-config>=0.9.0
    model-loader-extra-config default-chat-template-kwargs>=0.14.0 eplb-config>=0.10.2
    media-io-kwargs>=0.10.0
    structured-outputs-config>=0.11.0 attention-config>=0.13.0 profiler-config>=0.13.0 allowed-origins
"""
LISTS = "served-model-name api-key lora-modules cudagraph-capture-sizes>=0.11.1 allowed-media-domains>=0.11.0"
TEXTS = """
    model host dtype kv-cache-dtype quantization load-format tokenizer tokenizer-mode revision code-revision
    tokenizer-revision download-dir distributed-executor-backend data-parallel-address>=0.9.0
    data-parallel-backend>=0.9.1 master-addr>=0.11.1 device<0.10.0 device-ids>=0.24.0
    attention-backend>=0.13.0 performance-mode>=0.17.0
    tool-call-parser tool-parser-plugin reasoning-parser chat-template
    chat-template-content-format response-role allowed-local-media-path limit-mm-per-prompt generation-config
    mm-processor-cache-type>=0.11.0 mm-encoder-tp-mode>=0.10.2 ssl-keyfile ssl-certfile ssl-ca-certs root-path
    uvicorn-log-level scheduling-policy scheduler-cls>=0.8.0 worker-cls config-format model-impl task<0.13.0
    runner>=0.10.1 convert>=0.10.1 otlp-traces-endpoint guided-decoding-backend<0.12.0 all2all-backend>=0.11.1
    safetensors-load-strategy>=0.10.2 mamba-cache-dtype>=0.10.1 mamba-ssm-cache-dtype>=0.10.1
    mamba-cache-mode>=0.15.0 moe-backend>=0.17.0 prefix-caching-hash-algo>=0.8.3 optimization-level>=0.12.0
"""
SHORT = {
    "tensor-parallel-size": "-tp",
    "pipeline-parallel-size": "-pp",
    "data-parallel-size": "-dp",
    "quantization": "-q",
    "compilation-config": "-cc",
}
DEFAULTS = {
    "port": 8000,
    "dtype": "auto",
    "tensor_parallel_size": 1,
    "pipeline_parallel_size": 1,
    "data_parallel_size": 1,
    "data_parallel_rpc_port": 29550,
    "nnodes": 1,
    "node_rank": 0,
    "master_addr": "127.0.0.1",
    "master_port": 29501,
    "gpu_memory_utilization": 0.9,
}
