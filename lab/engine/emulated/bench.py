"""`vllm bench serve`: real streamed requests, reported in the real tool's terms."""

import argparse
import http.client
import json
import os
import ssl
import statistics
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

from .arguments import FlexibleArgumentParser

DEFAULTS = {
    "host": "127.0.0.1",
    "port": 8000,
    "endpoint": "/v1/completions",
    "num-prompts": 1000,
    "max-concurrency": 0,
    "random-input-len": 1024,
    "random-output-len": 128,
    "result-dir": ".",
    "result-filename": "openai-infqps.json",
    "metric-percentiles": "99",
}
TEXTS = (
    "base-url model served-model-name tokenizer tokenizer-mode backend dataset-name request-rate seed "
    "percentile-metrics random-range-ratio random-prefix-len num-warmups ready-check-timeout-sec temperature"
    " label"
)
SWITCHES = "save-result ignore-eos trust-remote-code disable-tqdm insecure"


def bench(argv: list[str]) -> int:
    options = _parse(argv)
    started = time.monotonic()
    with ThreadPoolExecutor(options.max_concurrency or min(options.num_prompts, 256)) as pool:
        runs = [run for run in pool.map(_request, [options] * options.num_prompts) if run]
    if not runs:
        print("ValueError: Initial test run failed - Please check the benchmark arguments.")
        return 1
    result = _summarise(options, runs, time.monotonic() - started)
    print("============ Serving Benchmark Result ============")
    for label, key in {
        "Successful requests:": "completed",
        "Failed requests:": "failed",
        "Benchmark duration (s):": "duration",
        "Request throughput (req/s):": "request_throughput",
        "Output token throughput (tok/s):": "output_throughput",
        "Mean TTFT (ms):": "mean_ttft_ms",
        "Mean TPOT (ms):": "mean_tpot_ms",
    }.items():
        print(f"{label:<40} {round(result[key], 2):<10}")
    print("=" * 50)
    if options.save_result:
        os.makedirs(options.result_dir, exist_ok=True)
        with open(os.path.join(options.result_dir, options.result_filename), "w") as file:
            json.dump({"model_id": options.model, **result}, file)
    return 0


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = FlexibleArgumentParser(prog="vllm", usage="vllm bench serve [options]")
    for name, default in DEFAULTS.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    for name in TEXTS.split():
        parser.add_argument(f"--{name}")
    for name in SWITCHES.split():
        parser.add_argument(f"--{name}", action="store_true")
    return parser.parse_args(argv)


def _request(options: argparse.Namespace) -> list[float]:
    """When each token came, in milliseconds. Empty for a failed request."""
    prompt = "word " * options.random_input_len
    body = {
        "model": options.served_model_name or options.model,
        "max_tokens": options.random_output_len,
        "stream": True,
        **(
            {"messages": [{"role": "user", "content": prompt}]}
            if "chat" in options.endpoint
            else {"prompt": prompt}
        ),
    }
    request = urllib.request.Request(
        (options.base_url or f"http://{options.host}:{options.port}") + options.endpoint,
        json.dumps(body).encode(),
        {"Content-Type": "application/json", "Authorization": f"Bearer {os.environ.get('OPENAI_API_KEY')}"},
    )
    tls = ssl._create_unverified_context() if options.insecure else None
    started = time.monotonic()
    try:
        with urllib.request.urlopen(request, context=tls) as response:
            tokens = (line for line in response if b'"choices"' in line and b'"role"' not in line)
            return [1000 * (time.monotonic() - started) for _ in tokens]
    except (OSError, http.client.HTTPException):
        return []


def _summarise(options: argparse.Namespace, runs: list[list[float]], duration: float) -> dict[str, float]:
    asked, produced = len(runs) * options.random_input_len, sum(map(len, runs))
    result = {
        "duration": duration,
        "num_prompts": options.num_prompts,
        "max_concurrency": options.max_concurrency,
        "completed": len(runs),
        "failed": options.num_prompts - len(runs),
        "total_input_tokens": asked,
        "total_output_tokens": produced,
        "request_throughput": len(runs) / duration,
        "output_throughput": produced / duration,
        "total_token_throughput": (asked + produced) / duration,
    }
    for name, values in {
        "ttft": sorted(run[0] for run in runs),
        "tpot": sorted((run[-1] - run[0]) / max(len(run) - 1, 1) for run in runs),
        "itl": sorted(run[n] - run[n - 1] for run in runs for n in range(1, len(run))) or [0.0],
        "e2el": sorted(run[-1] for run in runs),
    }.items():
        result[f"mean_{name}_ms"] = statistics.mean(values)
        result[f"median_{name}_ms"] = statistics.median(values)
        for percent in options.metric_percentiles.split(","):
            result[f"p{percent}_{name}_ms"] = values[round(float(percent) / 100 * (len(values) - 1))]
    return result
