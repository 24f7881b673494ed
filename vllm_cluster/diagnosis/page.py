"""Writes the troubleshooting page: python -m vllm_cluster.diagnosis.page [FILE]"""

import sys
import textwrap
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

from . import diagnose
from .codes import SCHEMES
from .signatures import Cause, Signature, causes, signatures

_EXAMPLE_LOG = (
    "ValueError: The model's max seq len (131072) is larger than the maximum number of tokens "
    "that can be stored in KV cache (86432)."
)

_INTRODUCTION = """\
# Troubleshooting

<!-- Made by `python -m vllm_cluster.diagnosis.page`. Edit the files in vllm_cluster/diagnosis. -->

When `pulumi up` fails or the service is down, ask for a diagnosis. It finds the first real error in the
logs, and says what to change. This is what it prints when the context length does not fit into memory:

```console
$ vllm-cluster diagnose vllm.log
{example}
```

The file may be any vLLM log, also from a server that you started by hand, or the output of `dmesg`.
Leave the file out to diagnose your cluster: `vllm-cluster diagnose` then reads the logs of all its hosts.

## If `up` fails

Read the first error that it prints. Do what that says, and run `pulumi up` again.

| The error | What to do |
| --- | --- |
| Names a key of the stack file | Correct that [key](configuration.md) |
| Comes from a check, before vLLM is started | Do what it says. Its id in brackets is explained in \
[Checks](checks.md) or [Preflight](preflight.md) |
| Says that vLLM did not start | `up` has printed the diagnosis with it. Follow its `Fix:` |
| Is about an interrupted `up`, another user's `up` or a dead host | \
See [Operations](operations.md#when-something-goes-wrong) |

To learn whether your old service still answers, run `vllm-cluster status`.
[Changes](changes.md#what-restarts-and-what-rolls-back) says when it stops, and what rolls back.

## If the service is down

```sh
vllm-cluster status      # which host has a problem, and the last error
vllm-cluster diagnose    # the cause and the fix
vllm-cluster logs        # the logs of all hosts, merged by time
```

After a crash the hosts [restart vLLM by themselves](operations.md#healing). If `status` says `starting`,
wait for the model to load. If it says `waiting`, it also says for what, such as a missing host.

If it says `down`, too many starts have failed and the hosts have given up. Remove the cause. Then run
`pulumi up` if you edited the stack file, and `vllm-cluster restart` if you did not.

To ask someone for help, run `vllm-cluster diagnose --bundle`. It packs the logs into an archive,
[without secrets](security.md#the-support-bundle).

## Reading a diagnosis

Start with the first finding, since later ones, such as a lost connection, often follow from it. Where
NCCL or Ascend's CANN wraps an error in a general one, you are shown the innermost message. For a failure
that `diagnose` does not know, you get only the decisive lines of the log. `--json` prints the same for
programs.

Many errors have several possible causes. From a log file, `diagnose` lists them all, each with a check
that you can run. On your cluster it makes such checks itself, and states a cause only if they confirm it:

```
worker: CANN's code EI0006 means that a connection between cards timed out. HCCL's cards did not
connect to each other in time. A port of the cards' network is down. Seen on worker: the link of NPU 3 is
down. [hccl-ei0006]
  Fix: Check its cable and its port on the switch.
```

It changes nothing on the hosts, and sees them as they are now. So it can rule out a wrong setting, but
not a link that was down and is up again. If your SSH user may read the system's journal, it also looks
there for GPU faults (Xids) and out-of-memory kills at the time of the failure.

## Known failures

The tables below hold all that `diagnose` knows. Search them for words from your log, or for the id in
brackets. An id is only a name, and may mention a cause that is not yours. In a log's text, `...` stands
for any words. A *rank* is one of vLLM's processes. The *supervisor* is our process that starts and
watches vLLM on each host.

The entries come from the vendors' tables of codes and from public failure reports, with model-labelled
causes. They were not reproduced on accelerators."""


def render() -> str:
    parts = [_INTRODUCTION.format(example=_wrapped(diagnose({"": _EXAMPLE_LOG}).render()))]
    for topic, entries in groupby(signatures().values(), key=lambda signature: signature.topic):
        parts += [f"### {topic}", _table(["What you see", "Cause and fix"], map(_failure, entries))]
    rows = (_cause(id, cause) for id, cause in causes().items())
    parts += ["## Possible causes", _table(["Cause", "How to check", "Fix"], rows)]
    return "\n\n".join(parts) + "\n"


def _wrapped(text: str) -> str:
    lines = text.split("\n")
    return "\n".join(
        textwrap.fill(line, 110, subsequent_indent="  ", break_on_hyphens=False) for line in lines
    )


def _failure(signature: Signature) -> list[str]:
    phrases = " or ".join(f"``{text}``" if "`" in text else f"`{text}`" for text in signature.match)
    codes = [
        f"{scheme.label} `{', '.join(listed.split())}`: {meaning}"
        for scheme in SCHEMES
        for listed, meaning in scheme.families.get(signature.id, {}).items()
    ]
    candidates = ", ".join(f"[{id}](#cause-{id})" for id in signature.candidates)
    return [
        _lines(f"{_target(signature.id, signature.id)} {signature.symptom}", phrases, *codes),
        _lines(
            signature.cause,
            candidates and f"**Possible causes:** {candidates}",
            signature.fix and f"**Fix:** {signature.fix}",
        ),
    ]


def _cause(id: str, cause: Cause) -> list[str]:
    return [f"{_target(f'cause-{id}', id)} {cause.cause}", cause.check, cause.fix]


def _target(anchor: str, name: str) -> str:
    return f'<a id="{anchor}"></a>**{name}**:'


def _lines(*lines: str) -> str:
    return "<br>".join(filter(None, lines))


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    escaped = ([cell.replace("|", r"\|") for cell in row] for row in [header, ["---"] * len(header), *rows])
    return "\n".join(f"| {' | '.join(row)} |" for row in escaped)


if __name__ == "__main__":
    Path(sys.argv[1] if sys.argv[1:] else "docs/troubleshooting.md").write_text(render(), encoding="utf-8")
