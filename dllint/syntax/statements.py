"""The LibCST visitor for statements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import libcst as cst

from dllint.syntax import nodes as n
from dllint.syntax.codec import Signature
from dllint.syntax.deferred import Parts
from dllint.syntax.expressions import BINARY_OPERATORS, ExpressionVisitor, Names
from dllint.syntax.outline import PARENTHESISED_TARGET, Cut


class StatementVisitor(ExpressionVisitor):
    """Each `visit_` method for a statement adds it to `block`."""

    def __init__(self, text: str, offset: int = 0) -> None:
        super().__init__(text, offset)
        self.block: list[n.Stmt] = []
        # Functions that are left to `parts`, by their offset. LibCST was given `pass` or an empty function for each.
        self.cuts: dict[int, Cut] = {}
        self.parts: Parts | None = None

    def scope(self, body: Sequence[cst.CSTNode], params: tuple[n.Parameter, ...] = ()) -> n.Scope:
        outer, self.names = self.names, Names(params)
        statements = self._statements(body)
        scope = self.names.scope(statements)
        self.names = outer
        return scope

    def _statements(self, body: Sequence[cst.CSTNode]) -> tuple[n.Stmt, ...]:
        outer, self.block = self.block, []
        for statement in body:
            self.methods[type(statement)](self, statement)
        block, self.block = self.block, outer
        return tuple(block)

    def _suite(self, node: cst.BaseSuite) -> tuple[n.Stmt, ...]:
        self.take(":")
        return self._statements(node.body)

    def _clause(self, word: str, node: cst.Else | cst.Finally | None) -> tuple[n.Stmt, ...]:
        if node is None:
            return ()
        self.take(word)
        return self._suite(node.body)

    def _target(self, node: cst.BaseExpression) -> n.Expr:
        return self.names.bind(self.expr(node))

    def _bound_name(self, node: Any) -> n.Name:
        self.names.bound.add(node.value)
        return self.name(node)

    def visit_SimpleStatementLine(self, node: cst.SimpleStatementLine) -> None:
        for statement in node.body:
            self.methods[type(statement)](self, statement)

    def visit_Expr(self, node: cst.Expr) -> None:
        start, value = self.ahead(), self.expr(node.value)
        self.block.append(n.ExprStmt(start, self.end, value))

    def visit_Assign(self, node: cst.Assign) -> None:
        start, targets = self.ahead(), []
        for target in node.targets:
            targets.append(self._target(target.target))
            self.take("=")
        value = self.expr(node.value)
        self.block.append(n.Assign(start, self.end, tuple(targets), value, None))

    def visit_AnnAssign(self, node: cst.AnnAssign) -> None:
        start = self.ahead()
        # LibCST was not given the parentheses of `(name): int`.
        hidden = PARENTHESISED_TARGET.match(self.text, start) if not node.target.lpar else None
        self.end = hidden.start(1) if hidden else start
        target = self._target(node.target)
        self.end = hidden.end() if hidden else self.end
        annotation, value = self.after(":", node.annotation.annotation), self.after("=", node.value)
        self.block.append(n.Assign(start, self.end, (target,), value, annotation))

    def visit_TypeAlias(self, node: cst.TypeAlias) -> None:
        start, target = self.take("type"), self._bound_name(node.name)
        self._pass_type_parameters(node.type_parameters)
        value = self.after("=", node.value)
        self.block.append(n.Assign(start, self.end, (target,), value, None))

    def _pass_type_parameters(self, node: cst.TypeParameters | None) -> None:
        if node is None:
            return
        self.take("[")
        for param in node.params:
            _ = self.take_if(","), self.take_if("*"), self.take_if("*")
            self.take(param.param.name.value)
            self.after(":", getattr(param.param, "bound", None))
            if param.default:
                self.take("=")
                self.after(param.star, param.default)
        self.take("]")

    def visit_AugAssign(self, node: cst.AugAssign) -> None:
        start, target = self.ahead(), self._target(node.target)
        operator = BINARY_OPERATORS[type(node.operator).__name__.removesuffix("Assign")]
        self.take(operator + "=")
        value = self.expr(node.value)
        self.block.append(n.AugAssign(start, self.end, target, operator, value))

    def visit_Import(self, node: cst.Import) -> None:
        start, names = self.take("import"), tuple(map(self._alias, node.names))
        self.block.append(n.Import(start, self.end, names))

    def visit_ImportFrom(self, node: cst.ImportFrom) -> None:
        start = self.take("from")
        for _ in node.relative:
            self.take(".")
        module = self._dotted(node.module) if node.module else ""
        self.take("import")
        parenthesised = self.take_if("(")
        if isinstance(node.names, cst.ImportStar):
            names: tuple[n.Alias, ...] = (n.Alias(self.take("*"), self.end, "*", None),)
        else:
            names = tuple(map(self._alias, node.names))
        if parenthesised:
            self.take(")")
        self.block.append(n.ImportFrom(start, self.end, module, len(node.relative), names))

    def _alias(self, node: cst.ImportAlias) -> n.Alias:
        start, name, asname = self.ahead(), self._dotted(node.name), None
        if node.asname:
            self.take("as")
            asname = self.name(node.asname.name).id
        self.names.bound.add(asname or name.partition(".")[0])
        return n.Alias(start, self.end, name, asname)

    def _dotted(self, node: Any) -> str:
        parts = []
        while isinstance(node, cst.Attribute):
            parts.append(node.attr.value)
            node = node.value
        parts = [node.value, *reversed(parts)]
        for index, part in enumerate(parts):
            self.take("." if index else "")
            self.take(part)
        return ".".join(parts)

    def visit_Return(self, node: cst.Return) -> None:
        start, value = self.take("return"), self.after("", node.value)
        self.block.append(n.Return(start, self.end, value))

    def visit_Raise(self, node: cst.Raise) -> None:
        start, exception = self.take("raise"), self.after("", node.exc)
        cause = self.after("from", node.cause.item) if node.cause else None
        self.block.append(n.Raise(start, self.end, exception, cause))

    def visit_Assert(self, node: cst.Assert) -> None:
        start, test, message = self.take("assert"), self.expr(node.test), self.after("", node.msg)
        self.block.append(n.Assert(start, self.end, test, message))

    def visit_Del(self, node: cst.Del) -> None:
        start, target = self.take("del"), self._target(node.target)
        several = isinstance(node.target, cst.Tuple) and not node.target.lpar
        targets = target.items if several and isinstance(target, n.Sequence) else (target,)
        self.block.append(n.Delete(start, self.end, targets))

    def visit_Global(self, node: cst.Global) -> None:
        self._declare("global", node.names, self.names.globals)

    def visit_Nonlocal(self, node: cst.Nonlocal) -> None:
        self._declare("nonlocal", node.names, self.names.nonlocals)

    def _declare(self, kind: Literal["global", "nonlocal"], items: Sequence[cst.NameItem], declared: set[str]) -> None:
        start, names = self.take(kind), tuple(self.name(item.name) for item in items)
        declared.update(name.id for name in names)
        self.block.append(n.Declare(start, self.end, kind, names))

    def visit_Pass(self, node: cst.Pass) -> None:
        if not self._defer(self.ahead(), ()):
            self.block.append(n.Keyword(self.take("pass"), self.end, "pass"))

    def visit_Break(self, node: cst.Break) -> None:
        self.block.append(n.Keyword(self.take("break"), self.end, "break"))

    def visit_Continue(self, node: cst.Continue) -> None:
        self.block.append(n.Keyword(self.take("continue"), self.end, "continue"))

    def visit_If(self, node: cst.If) -> None:
        branches: list[n.Branch] = []
        rest: cst.If | cst.Else | None = node
        while isinstance(rest, cst.If):
            start, test, body = self.take("elif" if branches else "if"), self.expr(rest.test), self._suite(rest.body)
            branches.append(n.Branch(start, self.end, test, body))
            rest = rest.orelse
        orelse = self._clause("else", rest)
        self.block.append(n.If(branches[0].start, self.end, tuple(branches), orelse))

    def visit_For(self, node: cst.For) -> None:
        start, target = self.keyword("for", node.asynchronous), self._target(node.target)
        self.take("in")
        iterable, body, orelse = self.expr(node.iter), self._suite(node.body), self._clause("else", node.orelse)
        self.block.append(n.For(start, self.end, target, iterable, body, orelse))

    def visit_While(self, node: cst.While) -> None:
        start, test = self.take("while"), self.expr(node.test)
        body, orelse = self._suite(node.body), self._clause("else", node.orelse)
        self.block.append(n.While(start, self.end, test, body, orelse))

    def visit_With(self, node: cst.With) -> None:
        start, parenthesised = self.keyword("with", node.asynchronous), isinstance(node.lpar, cst.LeftParen)
        self.take("(" if parenthesised else "")
        items = tuple(map(self._with_item, node.items))
        self.take(")" if parenthesised else "")
        body = self._suite(node.body)
        self.block.append(n.With(start, self.end, items, body))

    def _with_item(self, node: cst.WithItem) -> n.WithItem:
        start, manager, target = self.ahead(), self.expr(node.item), None
        if node.asname:
            self.take("as")
            target = self._target(node.asname.name)
        return n.WithItem(start, self.end, manager, target)

    def visit_Try(self, node: cst.Try | cst.TryStar) -> None:
        start, body = self.take("try"), self._suite(node.body)
        handlers = tuple(map(self._handler, node.handlers))
        orelse, final = self._clause("else", node.orelse), self._clause("finally", node.finalbody)
        self.block.append(n.Try(start, self.end, body, handlers, orelse, final))

    def visit_TryStar(self, node: cst.TryStar) -> None:
        self.visit_Try(node)

    def _handler(self, node: cst.ExceptHandler | cst.ExceptStarHandler) -> n.Handler:
        start, name = self.take("except"), None
        caught = self.after("*" if isinstance(node, cst.ExceptStarHandler) else "", node.type)
        if node.name:
            self.take("as")
            name = self._bound_name(node.name.name)
        body = self._suite(node.body)
        return n.Handler(start, self.end, caught, name, body)

    def _decorators(self, nodes: Sequence[cst.Decorator]) -> tuple[n.Expr, ...]:
        decorators = []
        for node in nodes:
            self.take("@")
            decorators.append(self.expr(node.decorator))
        return tuple(decorators)

    def visit_FunctionDef(self, node: cst.FunctionDef) -> None:
        start, decorators = self.ahead(), self._decorators(node.decorators)
        if self._defer(start, decorators):
            return
        self.keyword("def", node.asynchronous)
        name = self._bound_name(node.name)
        self._pass_type_parameters(node.type_parameters)
        signature = self.signature(node)
        params, returns = signature.params, signature.returns
        self.take(":")
        scope = self.scope(node.body.body, params)
        is_async = node.asynchronous is not None
        self.block.append(n.FunctionDef(start, self.end, name, params, returns, decorators, is_async, scope))

    def signature(self, node: cst.FunctionDef) -> Signature:
        self.take("(")
        params = self.parameters(node.params)
        self.take(")")
        returns = self.after("->", node.returns.annotation) if node.returns else None
        return Signature(params, returns)

    def _defer(self, start: int, decorators: tuple[n.Expr, ...]) -> bool:
        cut = self.cuts.get(self.ahead())
        if cut is None or self.parts is None:
            return False
        name = n.Name(*cut.name, self.text[slice(*cut.name)])
        self.names.bind(name)
        is_async = self.text.startswith("async", cut.start)
        self.block.append(self.parts.function(start, cut.end, name, decorators, is_async, cut.signature, cut.body))
        self.end = cut.end
        return True

    def visit_ClassDef(self, node: cst.ClassDef) -> None:
        start, decorators = self.ahead(), self._decorators(node.decorators)
        self.take("class")
        name = self._bound_name(node.name)
        self._pass_type_parameters(node.type_parameters)
        parenthesised = self.take_if("(")
        args = tuple(map(self.argument, (*node.bases, *node.keywords)))
        self.take(")" if parenthesised else "")
        self.take(":")
        scope = self.scope(node.body.body)
        self.block.append(n.ClassDef(start, self.end, name, args, decorators, scope))

    def visit_Match(self, node: cst.Match) -> None:
        start, subject = self.take("match"), self.expr(node.subject)
        self.take(":")
        cases = tuple(map(self._case, node.cases))
        self.block.append(n.Match(start, self.end, subject, cases))

    def _case(self, node: cst.MatchCase) -> n.Case:
        start = self.take("case")
        reads: list[n.Expr] = []
        binds: list[n.Name] = []
        pattern = self._pattern(node.pattern, reads, binds)
        self._pass_punctuation()
        guard, body = self.after("if", node.guard), self._suite(node.body)
        return n.Case(start, self.end, tuple(reads), tuple(binds), pattern, guard, body)

    def _pass_punctuation(self) -> None:
        while self.text[at := self.ahead()] in "()[]{}|*=":
            self.end = at + 1

    def _pattern(self, node: Any, reads: list[n.Expr], binds: list[n.Name]) -> n.Pattern:
        """No bracket of a pattern ends up in a span, so only its words and literals are followed."""

        def read(expression: n.Expr) -> int:
            reads.append(expression)
            return len(reads) - 1

        def bind(name: cst.Name | None) -> int | None:
            if name is None:
                self.take("_")
                return None
            binds.append(self._bound_name(name))
            return len(binds) - 1

        self._pass_punctuation()
        parts = []
        if isinstance(node, cst.MatchValue | cst.MatchSingleton):
            self.on_visit(node.value)
            return n.Pattern("value", read=read(self.lowered))
        if isinstance(node, cst.MatchAs | cst.MatchStar):
            if isinstance(node, cst.MatchAs) and node.pattern:
                parts.append(self._pattern(node.pattern, reads, binds))
                self._pass_punctuation()
                self.take("as")
            return n.Pattern("any" if isinstance(node, cst.MatchAs) else "rest", tuple(parts), bind=bind(node.name))
        if isinstance(node, cst.MatchMapping):
            for element in node.elements:
                key = read(self.expr(element.key))
                self.take(":")
                parts.append(n.Pattern("entry", (self._pattern(element.pattern, reads, binds),), key))
                self._pass_punctuation()
            return n.Pattern("mapping", tuple(parts), bind=bind(node.rest) if node.rest else None)
        cls = read(self.expr(node.cls)) if isinstance(node, cst.MatchClass) else None
        for item in node.patterns:
            inner = item.value if isinstance(item, cst.MatchSequenceElement) else getattr(item, "pattern", item)
            parts.append(self._pattern(inner, reads, binds))
        for item in getattr(node, "kwds", ()):
            self._pass_punctuation()
            self.take(item.key.value)
            parts.append(n.Pattern("attribute", (self._pattern(item.pattern, reads, binds),), attribute=item.key.value))
        if cls is not None:
            return n.Pattern("class", tuple(parts), cls)
        return n.Pattern("or" if isinstance(node, cst.MatchOr) else "sequence", tuple(parts))
