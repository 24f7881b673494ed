"""Undoes what web pages, editors and terminals do to a line of shell."""

import html
import re
from collections.abc import Callable

_QUOTES = {**dict.fromkeys("“”„″＂", '"'), **dict.fromkeys("‘’′＇", "'")}
_DASH = "[–—−‐‑－]"
_LAUNCH = r"(?:sudo )?(?:docker run|vllm serve|ray start|python[\d.]* -m vllm)\b"
_PROMPT = r"(?:\([\w.-]+\) ?)?(?:\[?[\w.-]+@[\w.-]+[^#$\n]{0,200}[#$] ?|[\w.-]+-[\d.]+[#$] |[$%❯>] +|!(?=\w))"
_PROSE_LETTER = r"[^=\\'\"`$#]|(?<=[a-z])'(?=[a-z]{1,2} )"
_PROSE = rf"(?![#\s])(?:(?:{_PROSE_LETTER}){{0,200}}?(?:[^\x00-\x7f]|:) *|\d{{1,3}}[.)]? +|[-*] +)"


def _straighten(match: re.Match[str]) -> str:
    # Inside plain double quotes, curly ones are the user's own text.
    return _QUOTES.get(match[0], match[0])


# Also as they are left where the escape character is shown, or was lost.
COLOUR_CODES = re.compile(r"(?:\x1b|\^\[|␛|\ufffd)\[[\d;?]*[A-Za-z]|\x1b\][^\x07\n]*\x07|\x1b\(B|\[\d[\d;]*m")

_REPAIRS: list[tuple[str, str, str | Callable[[re.Match[str]], str]]] = [
    (
        "HTML entities",
        r"&(?:quot|amp|lt|gt|nbsp|apos|ndash|#\d{2,4}|#x[0-9a-fA-F]{2,4});",
        lambda m: html.unescape(m[0]),
    ),
    ("invisible characters", "[\u200b-\u200d\u2060\ufeff\u00ad]", ""),
    ("unusual spaces", "[\u00a0\u2000-\u200a\u202f\u3000]", " "),
    ("a shell prompt", rf"^\s*{_PROMPT}", ""),
    ("backticks around a command", r"^\s*`{1,3}([^`]+)`{1,3}\s*$", r"\1"),
    ("curly quotes", rf'"[^"]*"|[{"".join(_QUOTES)}]', _straighten),
    ("a long dash for -", rf"(?<![^\s\\]){_DASH}(?=(?:[a-zA-Z]|[itd]{{2,3}})(?:\s|$))", "-"),
    ("a long dash for --", rf"(?<![^\s\\])(?:{_DASH}{{1,2}}-?|-{_DASH})(?=[a-zA-Z])", "--"),
    (
        "prose before a command",
        rf"^{_PROSE}(?=(?:export )?[A-Z]\w*=\S+.*(?:{_LAUNCH}|\\$)|export \w+=|{_LAUNCH}.*(?: -|\\$))",
        "",
    ),
    ("a comment after a backslash", r"(?<!\\)\\{1,2}\s+#.*$", r"\\"),
    ("blanks after a backslash", r"\\[ \t]+$", r"\\"),
    ("a doubled backslash", r"(?<!\\)\\{2,}$", r"\\"),
    (
        "a backslash whose line break was lost",
        r"(?<!\\)\\{1,2}[ \t]*(?=--?[A-Za-z])|(?<= )\\{1,2}(?=[ \w])",
        " ",
    ),
]
_RUN_TOGETHER = re.compile(rf"(?<=[^\s;&|(])(?<!\s-[a-z])\s?(?=export [A-Za-z_]\w*=|{_LAUNCH})")


def repaired(line: str) -> tuple[str, list[str]]:
    """The mended line, and what was wrong with it."""
    faults = []
    for fault, pattern, replacement in _REPAIRS:
        mended = re.sub(pattern, replacement, line)
        if mended != line:
            faults.append(fault)
        line = mended
    if line.lstrip().startswith("export ") and (mended := _apart(line)) != line:
        return mended, [*faults, "commands run together"]
    return line, faults


def _apart(line: str) -> str:
    def separate(match: re.Match[str]) -> str:
        before = line[: match.start()]
        is_text = before.count('"') % 2 or before.count("'") % 2 or " #" in before
        return match[0] if is_text or before.endswith(("nohup", "sudo", "exec")) else "; "

    return _RUN_TOGETHER.sub(separate, line)
