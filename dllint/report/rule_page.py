"""A rule's page as people read it, without the words that make its examples tests."""

from __future__ import annotations

import re

from dllint.registry import Rule
from dllint.report.terminal import Paint

_BLOCK = re.compile(r"^```(?P<language>\w*) *(?P<role>\S*)[^\n]*\n(?P<body>.*?)^```$", re.MULTILINE | re.DOTALL)
_MARK = re.compile(r"# <- (DLL\d+)$", re.MULTILINE)
_DIFF_STYLES = {"+": "good", "-": "bad"}


def markdown(rule: Rule) -> str:
    last_role = ""

    def plain(block: re.Match[str]) -> str:
        nonlocal last_role
        caption, last_role = _caption(block["role"], last_role), block["role"]
        body = _MARK.sub(r"# \1 is reported here", block["body"])
        return (f"{caption}\n\n" if caption else "") + f"```{block['language']}\n{body}```"

    return _BLOCK.sub(plain, rule.page())


def for_terminal(rule: Rule, paint: Paint) -> str:
    """With bold headings, and code that is indented in place of being fenced."""
    shown, language = [], None
    for line in markdown(rule).splitlines():
        if line.startswith("```"):
            language = line[3:] if language is None else None
        elif language is not None:
            style = _DIFF_STYLES.get(line[:1]) if language == "diff" else None
            shown.append(f"    {paint(style, line) if style else line}".rstrip())
        else:
            shown.append(paint("bold", line.lstrip("# ")) if line.startswith("#") else line)
    return "".join(f"{line}\n" for line in shown)


def _caption(role: str, last_role: str) -> str:
    if role.startswith("file="):
        return f"`{role.removeprefix('file=')}`:"
    if role == "after" and last_role.endswith("fix"):
        return "It then prints:"
    return "It prints:" if role in ("before", "after") else ""
