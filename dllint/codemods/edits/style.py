"""The habits of one file, so that new code looks as if its author wrote it."""

from __future__ import annotations

import re
import textwrap
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

from dllint.codemods.edits import layout
from dllint.project.source import LINE_END

_FIRST_INDENT = re.compile(r"(?:\A|[\r\n])(?:def|class|if|for|while|with|try)\b[^\r\n]*:[ \t]*[\r\n]+(\t+| +)[^\s#]")
_TEMPLATE_INDENT = re.compile(r"(?: {4})*")
_PLACEHOLDER = re.compile(r"\$(\w+)")


@dataclass(frozen=True)
class Style:
    indent: str = "    "
    newline: str = "\n"
    quote: str = '"'
    # The longest line that new code should have.
    width: int = 88

    def string(self, value: str) -> str:
        """A literal for any text."""
        body = "".join("\\" + char if char == self.quote else ascii(char)[1:-1] for char in value)
        return self.quote + body + self.quote

    def template(self, template: str, /, **pieces: str) -> str:
        """Code at column zero in this style, from a template with four-space indents and double quotes.

        Each `$name` takes a piece of code, which is not restyled. Its later lines are indented to match.
        """
        restyled = layout.STRING_OR_COMMENT.sub(self._requote, textwrap.dedent(template).strip("\n"))
        lines = (line if inside else self._reindent(line) for line, inside in layout.code_lines(restyled))
        code = "".join(lines)
        return _PLACEHOLDER.sub(lambda at: layout.hang(pieces[at[1]], "", layout.indentation(code, at.start())), code)

    def _reindent(self, line: str) -> str:
        return _TEMPLATE_INDENT.sub(lambda spaces: self.indent * (len(spaces[0]) // 4), line, count=1)

    def _requote(self, token: re.Match[str]) -> str:
        text = token[0]
        plain = text.startswith('"') and not text.startswith('"""') and not {"'", "\\", "$"} & set(text)
        return self.quote + text[1:-1] + self.quote if plain else text


@lru_cache(maxsize=16)
def style_of(text: str) -> Style:
    indents = Counter(_FIRST_INDENT.findall(text))
    newlines = Counter(LINE_END.findall(text))
    tokens = layout.STRING_OR_COMMENT.findall(text)
    quotes = Counter(token[0] for token in tokens if token[0] != "#" and token[:3] != token[0] * 3)
    longest = max(map(len, LINE_END.split(text)))
    return Style(
        indent=indents.most_common(1)[0][0] if indents else "    ",
        newline=newlines.most_common(1)[0][0] if newlines else "\n",
        quote="'" if quotes["'"] > quotes['"'] else '"',
        width=88 if longest <= 88 else 100 if longest <= 100 else 120,
    )
