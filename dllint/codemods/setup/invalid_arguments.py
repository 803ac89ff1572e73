"""Repairs the arguments that torch rejects."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from dllint.analysis.program import Program
from dllint.analysis.queries.arguments import intended_keyword, may_choose_a_float
from dllint.analysis.queries.invalid import Invalid
from dllint.codemods import scopes
from dllint.codemods.edits import calls, layout
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.edits.imports import ensure_import
from dllint.codemods.refactoring.callers import loops_around
from dllint.codemods.refactoring.expressions import can_repeat, comparand, is_literally, variable
from dllint.codemods.refactoring.fixed_attributes import stores_of
from dllint.codemods.refactoring.handlers import first_to_catch, ways_from
from dllint.codemods.refactoring.loader_arguments import Arguments, Spelling
from dllint.codemods.refactoring.tracing import reads_of
from dllint.codemods.setup.init_functions import accept_worker_id, pass_uncalled
from dllint.interpreter.values import External, constants, objects
from dllint.project.hazard import CannotFix, Rewrite
from dllint.simulation import datasets
from dllint.simulation.facts import Loader
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk

# By option: the value that torch accepts without workers.
_WITHOUT_WORKERS = {"timeout": "0", "multiprocessing_context": "None"}
_DEFAULT_PREFETCH = 2


def repair_argument(program: Program, found: Invalid, everything: Sequence[Invalid]) -> Rewrite:
    """`everything` is all that was found, since several loaders may share a call or a dict of options."""
    rewrite, site = _repair(program, found, everything), found.loader.site
    # The program may count on torch's refusal, and build another loader then.
    ways = ways_from(Patch(program).edit(site.file), site.node)
    return replace(rewrite, safe=rewrite.safe and not any(first_to_catch(way, ["ValueError"]) for way in ways))


def _repair(program: Program, found: Invalid, everything: Sequence[Invalid]) -> Rewrite:
    if found.problem == "unknown":
        return _respell(program, found)
    if found.problem == "repeated":
        raise CannotFix("either of the two may be the one that was meant")
    if found.problem == "twice":
        raise CannotFix("the parameter that was meant for the worker's id is not known")
    if found.statement is not None:
        raise CannotFix("the loader has to be built again with the new value")
    patch = Patch(program)
    alike = [it for it in everything if (it.problem, it.option) == (found.problem, found.option)]
    if found.problem == "called":
        return pass_uncalled(patch, found.loader)
    if found.problem == "value" and found.option == "worker_init_fn":
        return accept_worker_id(patch, found.loader)
    repair = _Repair(patch, found, alike)
    if found.problem == "needs-workers":
        if None in constants(found.loader.given.get("num_workers", ())):
            raise CannotFix("`num_workers` may be None, which cannot be compared")
        is_text = any(it[:3] == (found.loader, "value", "num_workers") for it in everything)
        repair.only_with_workers("int({}) > 0" if is_text else "{} > 0")
        return patch.rewrite(f"pass `{found.option}` only where there are workers", safe=True)
    if found.problem == "conflict":
        # What was meant to be shuffled or sampled may now run without.
        is_in_order = repair.end_conflict() or (found.option == "shuffle" and _keeps_the_order(found.loader))
        return patch.rewrite(f"leave `{found.option}` out where it conflicts", safe=not is_in_order)
    return patch.rewrite(f"give `{found.option}` a value that torch accepts", safe=repair.convert())


def _keeps_the_order(loader: Loader) -> bool:
    """Whether its sampler is told not to shuffle."""
    samplers = objects(loader.given.get("sampler", ()))
    return any(constants(it.fields.get("shuffle", ())) == [False] for it in samplers)


def _respell(program: Program, found: Invalid) -> Rewrite:
    (file, argument), meant = found.site, intended_keyword(found.loader, found.option)
    if meant is None:
        raise CannotFix("no argument of the loader has a name like it")
    editor = Patch(program).edit(file)
    if Arguments(editor.patch, found.loader).spellings(meant):
        raise CannotFix(f"`{meant}` is given too")
    start = editor.text.index(found.option, argument.start)
    editor.splice(start, start + len(found.option), meant)
    return editor.patch.rewrite(f"rename it to `{meant}`", safe=False)


class _Repair:
    def __init__(self, patch: Patch, found: Invalid, alike: list[Invalid]) -> None:
        self._patch, self._option, self._loader = patch, found.option, found.loader
        self._arguments = Arguments(patch, found.loader)
        self._faulty = {it.loader for it in alike}
        here = [Arguments(patch, it.loader) for it in alike if it.loader.site == found.loader.site]
        self._spellings = list({it.value: it for one in here for it in one.spellings(found.option)}.values())

    def _receivers(self, spelling: Spelling) -> list[Loader]:
        """The loaders that get their value from there."""
        loaders = [it for it in self._patch.program.loaders() if self._option in it.given and not it.inferred]
        if spelling.holder is self._arguments.call:
            return [it for it in loaders if it.site == self._loader.site]
        return [
            it
            for it in loaders
            if isinstance(it.site.node, n.Call)
            and any(other.value is spelling.value for other in Arguments(self._patch, it).spellings(self._option))
        ]

    def _is_always_wrong(self) -> bool:
        return bool(self._spellings) and all(self._faulty.issuperset(self._receivers(it)) for it in self._spellings)

    def _override(self, code: str) -> None:
        """Sets the option for this loader alone, and leaves alone the dict or `partial` that it comes from."""
        arguments = self._arguments
        editor = arguments.editor
        if not arguments.splats:
            calls.add_argument(editor, arguments.call, f"{self._option}={code}")
        elif len(arguments.splats) == 1:
            splat = arguments.splats[0]
            editor.replace(splat, f"{{**{editor.operand(splat)}, {editor.style.string(self._option)}: {code}}}")
        else:
            raise CannotFix("the option comes from one of several dicts")

    # Options that need workers

    def only_with_workers(self, test: str) -> None:
        arguments, spellings = self._arguments, self._spellings
        counts = arguments.spellings("num_workers")
        is_default = self._option == "prefetch_factor" and all(
            is_literally(it.value, _DEFAULT_PREFETCH) for it in spellings
        )
        never = all(is_literally(it.value, 0) for it in counts) and not self._loader.count.may_be_positive
        direct = arguments.in_call(self._option)
        open_ended = bool(direct and arguments.splats and not arguments.in_call("num_workers"))
        if spellings and (is_default or (never and not open_ended and self._is_always_wrong())):
            for spelling in spellings:
                spelling.remove()
        elif direct:
            self._make_conditional(direct, test.format(arguments.expression("num_workers", "0")))
        elif len(spellings) == len(counts) == 1 and self._can_test_at(spellings[0], counts[0]):
            self._make_conditional(spellings[0], test.format(comparand(counts[0].editor, counts[0].value)))
        else:
            self._filter_splat(test.format(arguments.expression("num_workers", "0")))

    def _can_test_at(self, spelling: Spelling, count: Spelling) -> bool:
        """Whether the count's expression means the same where the option is spelled, for each loader that gets it."""
        editor = spelling.editor
        if count.editor is not editor or not can_repeat(count.value):
            return False
        for loader in self._receivers(spelling):
            theirs = Arguments(self._patch, loader).spellings("num_workers")
            if [it.editor.code(it.value) for it in theirs] != [editor.code(count.value)]:
                return False
        # The count may be replaced on its way to the loader.
        home, start = self._arguments.editor, editor.statement(spelling.value).start
        tables = (variable(home, it) for it in self._arguments.splats if isinstance(it, n.Name))
        if any(it.use.attribute == "update" for table in tables for it in reads_of(table)):
            return False
        if count.holder is spelling.holder:
            return True
        if any(stores_of(editor, it.attr) for it in walk([count.value]) if isinstance(it, n.Attribute)):
            return False
        names = [variable(editor, node) for node in walk([count.value]) if isinstance(node, n.Name)]
        same_scope = editor.scopes_around(count.value) == editor.scopes_around(spelling.value)
        return same_scope and all(use.node.end <= start for name in names for use in name.bindings)

    def _make_conditional(self, spelling: Spelling, test: str) -> None:
        editor, value = spelling.editor, spelling.value
        is_on_count = isinstance(value, n.Conditional) and editor.code(value.test) in (test, test.removesuffix(" > 0"))
        code = comparand(editor, value.body if is_on_count and isinstance(value, n.Conditional) else value)
        if self._option == "persistent_workers":
            editor.replace(value, test if isinstance(value, n.Constant) else f"{code} and {test}")
        elif self._option in _WITHOUT_WORKERS:
            _replace_by_choice(editor, value, "", code, test, _WITHOUT_WORKERS[self._option])
        elif isinstance(spelling.holder, n.Assign):
            statement = editor.code(spelling.holder)
            editor.replace(spelling.holder, editor.style.template("if $test:\n    $it", test=test, it=statement))
        elif self._may_pass_none(value):
            _replace_by_choice(editor, value, "", code, test, "None")
        else:
            option = f"{{{editor.style.string(self._option)}: {code}}}"
            _replace_by_choice(editor, spelling.item, "**", option, test, "{}")

    def _may_pass_none(self, prefetch_factor: n.Expr) -> bool:
        """Without workers, torch before 2.0 refuses None, and every number but 2."""
        versions = self._loader.run.settings.torch_versions
        is_refused_today = isinstance(prefetch_factor, n.Constant) and not versions.is_below((2, 0))
        return is_refused_today or (versions.lowest is not None and versions.lowest >= (2, 0))

    def _filter_splat(self, test: str) -> None:
        arguments = self._arguments
        editor, key = arguments.editor, arguments.editor.style.string(self._option)
        if len(arguments.splats) != 1 or not can_repeat(splat := arguments.splats[0]):
            raise CannotFix("the option is set where the number of workers is not in view")
        options = [
            it for it in ("prefetch_factor", "persistent_workers", *_WITHOUT_WORKERS) if it in self._loader.given
        ]
        keys = [editor.style.string(it) for it in options if not arguments.in_call(it)]
        if self._is_only_handed_on(splat, count := test.removesuffix(" > 0")):
            lines = "\n".join(f"{editor.code(splat)}.pop({it}, None)" for it in keys)
            code = editor.style.template("if $count == 0:\n    $lines", count=count, lines=lines)
            editor.insert_before(editor.statement(splat), code)
            return
        if {"key", "value"} & scopes.free_names([arguments.call]):
            raise CannotFix("the names `key` and `value` are taken")
        others = f"key not in ({', '.join(keys)})" if len(keys) > 1 else f"key != {key}"
        editor.replace(splat, f"{{key: value for key, value in {editor.operand(splat)}.items() if {test} or {others}}}")

    def _is_only_handed_on(self, splat: n.Expr, count: str) -> bool:
        """Whether both are parameters as they came, and nothing but this call, made once, looks at the `**options`."""
        editor, call = self._arguments.editor, self._arguments.call
        function, statement = editor.scope_of(call), editor.statement(call)
        if not (isinstance(splat, n.Name) and isinstance(function, n.FunctionDef)):
            return False
        if count not in (it.name for it in function.params) or scopes.bindings(function.scope.statements, count):
            return False
        own = variable(editor, splat)
        is_own = any(it.kind == "**" and it.name == splat.id for it in function.params) and not own.bindings
        is_whole = isinstance(statement, n.Return | n.Assign) and statement.value is call
        return is_own and is_whole and len(own.reads) == 1 and not loops_around(editor, call)

    # Options that exclude each other

    def end_conflict(self) -> bool:
        """Returns whether the conflict is with an iterable dataset."""
        loader, arguments, option = self._loader, self._arguments, self._option
        sets = objects(loader.given.get("dataset", ()))
        is_stream = bool(sets) and all(datasets.is_iterable(it) for it in sets)
        if is_stream:
            rival = "dataset"
        elif option == "shuffle" and objects(loader.given.get("sampler", ())):
            rival = "sampler"
        else:
            rival = "batch_sampler" if objects(loader.given.get("batch_sampler", ())) else "batch_size"
        if self._is_always_wrong() and self._is_certain(rival):
            for spelling in self._spellings:
                spelling.remove()
            return is_stream
        direct, editor = arguments.in_call(option), arguments.editor
        neutral = {"batch_size": "1", "shuffle": "False", "drop_last": "False"}.get(option, "None")
        if not direct and self._is_certain(rival):
            self._override(neutral)
            return is_stream
        test = self._no_conflict(rival)
        code = arguments.expression(option, neutral) if not direct else comparand(editor, direct.value)
        if neutral != "False":
            code = f"{code} if {test} else {neutral}"
        else:
            code = test if code == "True" else f"{code} and {test}"
        if direct:
            editor.replace(direct.value, code)
        else:
            self._override(code)
        return is_stream

    def _is_certain(self, rival: str) -> bool:
        """Whether every loader that the call can build has the rival argument, whatever a flag or a caller says."""
        if any(it.site == self._loader.site and it not in self._faulty for it in self._patch.program.loaders()):
            return False
        spellings = self._arguments.spellings(rival)
        return bool(spellings) and all(
            not isinstance(it.holder, n.Assign) and _has_one_source(it.editor, it.value) for it in spellings
        )

    def _no_conflict(self, rival: str) -> str:
        arguments = self._arguments
        editor, direct = arguments.editor, arguments.in_call(rival)
        if direct and isinstance(choice := direct.value, n.Conditional) and can_repeat(choice.test):
            if rival.endswith("sampler") and is_literally(choice.orelse, None):
                return f"not {editor.operand(choice.test)}"
            if rival.endswith("sampler") and is_literally(choice.body, None):
                return f"bool({editor.code(choice.test)})"
        code = arguments.expression(rival, "1" if rival == "batch_size" else "None")
        if rival == "dataset":
            iterable = ensure_import(editor, "torch.utils.data", "IterableDataset", at=arguments.call)
            return f"not isinstance({code}, {iterable})"
        return f"{code} is not None" if rival == "batch_size" else f"{code} is None"

    # Values of the wrong type

    def convert(self) -> bool:
        """Returns whether the new value is the one that was meant."""
        option, value = self._option, self._loader.given[self._option]
        is_flag = any(it.name.startswith("$") or option == "num_workers" for it in objects(value, "option"))
        if not self._spellings:
            raise CannotFix("the place that gives the value is not in view")
        given = constants(value)
        is_text = bool(given) and all(isinstance(it, str) and it.strip().isdecimal() for it in given)
        is_unset = option in ("timeout", "num_workers") and given == [None]
        is_float = bool(objects(value, "float")) or any(isinstance(it, float) and it >= 1 for it in given)
        is_float = is_float or may_choose_a_float(value)
        for spelling in self._spellings:
            editor, expr = spelling.editor, spelling.value
            literal = isinstance(expr, n.Constant)
            if option in ("num_workers", "batch_size", "timeout") and (is_text or is_float or is_flag):
                _make_whole(editor, expr)
            elif option == "drop_last" and not any(isinstance(it, str) for it in given):
                editor.replace(expr, str(bool(given[0])) if literal else f"bool({editor.code(expr)})")
            elif option == "generator" and all(type(it) is int for it in given):
                editor.wrap(expr, ensure_import(editor, "torch", at=expr) + ".Generator().manual_seed(", ")")
            elif is_unset and not literal:
                editor.replace(expr, f"{comparand(editor, expr)} or 0")
            elif is_unset or (option == "prefetch_factor" and literal):
                spelling.remove()
            elif option == "multiprocessing_context" and all(isinstance(atom, External) for atom in value):
                editor.wrap(expr, "", ".get_context()")
            else:
                raise CannotFix("the value that was meant is not known")
        # Another caller may give it None, a fraction of a second or a generator, which would not be left as it is.
        spares_others = option in ("num_workers", "drop_last") or is_unset or self._is_always_wrong()
        return spares_others and option != "prefetch_factor" and (option != "num_workers" or given != [None])


def _has_one_source(editor: Editor, expr: n.Expr) -> bool:
    if isinstance(expr, n.Name):
        definition = variable(editor, expr).definition
        value = definition.value if isinstance(definition, n.Assign) else None
        return value is not None and not isinstance(value, n.Name) and _has_one_source(editor, value)
    if isinstance(expr, n.Call):
        # A class makes an object, where a function may return None.
        return editor.code(expr.func).rpartition(".")[2][:1].isupper() or editor.code(expr.func) in ("range", "list")
    return isinstance(expr, n.Constant | n.Sequence | n.Comprehension)


def _make_whole(editor: Editor, expr: n.Expr) -> None:
    if isinstance(expr, n.Constant) and expr.value is not None:
        editor.replace(expr, str(int(expr.value)))
    else:
        editor.wrap(expr, "int(", ")")


def _replace_by_choice(editor: Editor, old: n.Node, stars: str, chosen: str, test: str, otherwise: str) -> None:
    """An item on a line of its own goes on to a second line, where one would be too long for the file."""
    text, code = editor.text, f"{chosen} if {test} else {otherwise}"
    code = f"{stars}({code})" if stars else code
    before = text[layout.line_start(text, old.start) : old.start]
    is_too_long = len(before + code) + layout.line_end(text, old.end) - old.end > editor.style.width
    # The parentheses cost what a value of one character saves.
    if is_too_long and not set(before) & set("([{,") and "\n" not in chosen and len(chosen) > 1:
        margin = " " * len(f"{before.lstrip()}{stars}(")
        code = f"{stars}({chosen}\n{margin}if {test} else {otherwise})"
    editor.replace(old, code)
