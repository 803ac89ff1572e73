"""Rewrites the header of a function with LibCST. A header runs from `def` to the colon."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

from dllint.codemods.edits import layout
from dllint.codemods.edits.editor import Editor
from dllint.project.hazard import CannotFix
from dllint.project.source import UnreadableFile
from dllint.syntax import nodes as n
from dllint.syntax.parse import parse_module

if TYPE_CHECKING:
    import libcst as cst

# A header that was wrapped stays so, unless it now fits in this many columns.
_LONGEST_JOINED = 88


def header_span(editor: Editor, function: n.FunctionDef) -> tuple[int, int]:
    start = editor.text.rindex("async" if function.is_async else "def", function.start, function.name.start)
    return start, layout.closing_colon(editor.text, function.name.end) + 1


def rewrite_header(
    header: str,
    *,
    leading: Sequence[str] = (),
    keywords: Sequence[str] = (),
    keyword_only: bool = False,
    required: Collection[str] = (),
    defaults: Mapping[str, str] | None = None,
    unannotated: Collection[str] = (),
    indent: str = "    ",
) -> str:
    """Adds `leading` parameters first and `keywords` last, takes the defaults from `required`, and sets `defaults`.

    `unannotated` may hold "return". Callers pass the keywords and the required parameters by name.
    """
    import libcst as cst

    try:
        module = parse_module(f"{header} pass")
    except UnreadableFile:
        raise CannotFix("its signature cannot be rewritten") from None
    function = cst.ensure_type(module.body[0], cst.FunctionDef)
    tidy = "#" not in header and bool(leading or keywords or required)

    def revise(param: cst.Param) -> cst.Param:
        name = param.name.value
        if name in required:
            param = param.with_changes(default=None, equal=cst.MaybeSentinel.DEFAULT)
        if name in unannotated:
            param = param.with_changes(annotation=None)
        if defaults and name in defaults:
            param = param.with_changes(default=cst.parse_expression(defaults[name]))
        if param.default and (name in unannotated or name in (defaults or ())):
            space = cst.SimpleWhitespace(" " if param.annotation else "")
            param = param.with_changes(equal=cst.AssignEqual(space, space))
        if tidy:
            param = param.with_changes(comma=cst.MaybeSentinel.DEFAULT, whitespace_after_param=cst.SimpleWhitespace(""))
        return param

    old = function.params
    only, usual, named = (list(map(revise, group)) for group in (old.posonly_params, old.params, old.kwonly_params))
    star = revise(old.star_arg) if isinstance(old.star_arg, cst.Param) else None
    by_name = [index for index, param in enumerate(usual) if param.name.value in required]
    if any(param.name.value in required for param in only) or (by_name and star):
        raise CannotFix("a default that is worked out on the spot belongs to a parameter that is passed by position")
    added = list(map(revise, _params(keywords)))
    if star or named or keyword_only or any(param.default for param in (*only, *usual)):
        cut = by_name[0] if by_name else len(usual)
        usual, named = usual[:cut], [*usual[cut:], *named, *added]
    else:
        usual += added
    (only or usual)[:0] = _params(leading)
    parameters = old.with_changes(
        posonly_params=only,
        params=usual,
        star_arg=star or (old.star_arg if named and not tidy else cst.MaybeSentinel.DEFAULT),
        kwonly_params=named,
        star_kwarg=old.star_kwarg and revise(old.star_kwarg),
    )
    function = function.with_changes(params=parameters, returns=None if "return" in unannotated else function.returns)
    if tidy:
        function = function.with_changes(whitespace_before_params=cst.SimpleWhitespace(""))
    code = module.code_for_node(function).rstrip().removesuffix(" pass")
    if tidy and "\n" in header and len(code) > _LONGEST_JOINED:
        listed = module.code_for_node(parameters)
        return code.replace(f"({listed})", f"(\n{indent}{listed}\n)", 1)
    return code


def _params(names: Sequence[str]) -> list[cst.Param]:
    import libcst as cst

    return [cst.Param(cst.Name(name)) for name in names]
