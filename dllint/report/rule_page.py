"""A rule's page as people read it, without the words that make its examples tests."""

from __future__ import annotations

import re
from collections.abc import Mapping

from dllint.registry import Rule
from dllint.report.terminal import Paint

_BLOCK = re.compile(r"^```(?P<language>\w*) *(?P<role>\S*)(?P<options>[^\n]*)\n(?P<body>.*?)^```$", re.M | re.DOTALL)
_CONDITIONS = {
    "start-method": "Its workers start by {0}, so check it with `--start-method {0}`.",
    "open-files": "It may open {} files.",
}
_MARK = re.compile(r"# <- (DLL\d+)$", re.MULTILINE)
_DIFF_STYLES = {"+": "good", "-": "bad"}


def markdown(rule: Rule) -> str:
    last_role, options = "", dict[str, str]()

    def plain(block: re.Match[str]) -> str:
        nonlocal last_role, options
        own = dict(word.partition("=")[::2] for word in block["options"].split())
        options = own if block["role"].startswith("file=") else options
        caption, last_role = _caption(block["role"], last_role, options), block["role"]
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


def _caption(role: str, last_role: str, options: Mapping[str, str]) -> str:
    """`options` are those of the example's program."""
    if role.startswith("file="):
        conditions = (text.format(options[name]) for name, text in _CONDITIONS.items() if name in options)
        return " ".join([*conditions, f"`{role.removeprefix('file=')}`:"])
    memory = options.get("memory-mb")
    if role == "after" and last_role.endswith("fix"):
        return f"It then stays under {memory} MB, and prints:" if memory else "It then prints:"
    if role == "before" and (memory or "hangs" in options):
        return f"It needs over {memory} MB, and prints:" if memory else "It prints this, and then hangs:"
    return "It prints:" if role in ("before", "after") else ""
