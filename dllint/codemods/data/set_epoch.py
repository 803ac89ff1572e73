"""Tells a DistributedSampler of each new pass."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile

from dllint.analysis.program import Program
from dllint.analysis.queries import passes, places
from dllint.analysis.queries.epochs import TORCH_SAMPLER, Unadvanced
from dllint.codemods import scopes
from dllint.codemods.data.aligned_passes import require_no_aligned_results
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.edits.imports import ensure_import
from dllint.codemods.refactoring.callers import argument_for, calls_of, function_around, is_conditional, loops_around
from dllint.codemods.refactoring.expressions import (
    assigned_values,
    called_name,
    local_name,
    makers,
    receiver,
    root_name,
    variable,
)
from dllint.codemods.refactoring.instances import instance_parameter
from dllint.codemods.refactoring.tracing import made_at, trace
from dllint.codemods.refactoring.variables import Variable
from dllint.interpreter.values import Site, Step, objects
from dllint.project.hazard import CannotFix, Rewrite
from dllint.simulation.facts import Event, Loader
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

# These iterate their first argument, and the others every positional one.
_WRAPPERS = frozenset({"enumerate", "iter", "next", "list", "tuple", "sorted", "sum", "tqdm", "track", "islice"})
_COMBINERS = frozenset({"zip", "zip_longest", "chain"})


def call_set_epoch(program: Program, in_loop: Sequence[Unadvanced]) -> Rewrite:
    """`in_loop` are the samplers that one loop iterates."""
    advancer = _Advancer(Patch(program))
    for found in in_loop:
        require_no_aligned_results(advancer.patch, found)
        advancer.advance(found)
    return advancer.patch.rewrite("call `set_epoch` before each pass", safe=False)


class _Advancer:
    def __init__(self, patch: Patch) -> None:
        self.patch = patch
        self._added: set[tuple[n.Node, str]] = set()
        self._counters: dict[n.Node, str | None] = {}

    def advance(self, found: Unadvanced) -> None:
        loop = found.loop.site.node
        if found.cause == "dropped":
            raise CannotFix("the sampler is not used at all")
        if found.cause == "wrapped":
            raise CannotFix("this sampler may also be given others, which have no `set_epoch`")
        if not isinstance(loop, n.For | n.While | n.Comprehension):
            raise CannotFix("the loop over epochs is a library's")
        told = objects(found.start.value)[0] if found.cause == "uncounted" else found.sampler
        for event in found.loader.run.seen("set-epoch"):
            call = event.site.node
            is_ours = event.subject is told and found.loop in event.path.outwards()
            if is_ours and isinstance(call, n.Call) and call.args and (sampler := receiver(call)):
                # It is called already, but always with the same number.
                if self._is_new(call, ""):
                    editor = self.patch.edit(event.site.file)
                    counter = self._counter(found) if found.loop.site.contains(event.site) else None
                    editor.replace(call.args[0].value, counter or _next_epoch(found, editor.code(sampler)))
                return
        editor, at, loader = self._place(found)
        # The sampler's own name needs no loader that is still unwrapped.
        if self._sampler(found, editor, at, loader)[0].startswith(loader):
            at = _before_wrapping(editor, at, loader)
        at = _outside_wrapping_branch(editor, at, loader)
        statement = editor.statement(at)
        chain = editor.ancestors(at)
        inside = [it for it in chain if isinstance(it, n.Comprehension | n.Lambda) and scopes.contains(statement, it)]
        if scopes.contains(statement, loop) and editor.file == found.loop.site.file:
            raise CannotFix("the loop is an expression, which has no room for a statement")
        if any(loader.partition(".")[0].partition("[")[0] in scopes.owned_names(it) for it in inside):
            raise CannotFix("the loader has a name only inside an expression")
        in_loop = found.loop.site.contains(Site(editor.file, at))
        sampler_code, test = self._sampler(found, editor, at, loader)
        if sampler_code.startswith(loader) and _may_be_a_bar(editor, found, at, loader):
            raise CannotFix("only a progress bar around the loader has a name where it is iterated")
        epoch = (self._counter(found) if in_loop else None) or _next_epoch(found, sampler_code)
        code = f"{sampler_code}.set_epoch({epoch})"
        if self._is_new(statement, sampler_code):
            editor.insert_before(
                statement, editor.style.template("if $test:\n    $call", test=test, call=code) if test else code
            )

    def _is_new(self, node: n.Node, sampler: str) -> bool:
        is_new = (node, sampler) not in self._added
        self._added.add((node, sampler))
        return is_new

    def _place(self, found: Unadvanced) -> tuple[Editor, n.Node, str]:
        """Where the pass begins, and the loader's name there: in the loop, or failing that as near to it as can be."""
        site, path = _wrapping(found) or (found.start.site, found.start.path)
        editor, at = self.patch.edit(site.file), site.node
        leaves = _iterated(editor, at, _calls_that_add_a_bar(found))
        steps = [it for it in path.outwards() if it.kind == "call" and it.time > found.loop.time]
        if not isinstance(found.loop.site.node, n.For | n.While):
            steps = steps[:-1]  # a comprehension has no room for a statement
        options = [self._outwards(editor, at, leaf, steps) for leaf in leaves if _is_place(leaf)]
        is_choice = any(isinstance(it, n.Conditional) for it in walk([at]))
        if len(leaves) > 1 and is_choice:
            options = []  # The other branch may leave the loader's name unset.
        elif len(leaves) > 1:
            names = _names_of(self.patch, found)
            options = [place for place in options if place[2] in names]
        if not options:
            raise CannotFix("what the loop iterates cannot be traced to one name for the loader")
        return options[0]

    def _outwards(self, editor: Editor, at: n.Node, loader: n.Expr, steps: list[Step]) -> tuple[Editor, n.Node, str]:
        root = root_name(loader)
        assert root is not None
        rest = editor.text[root.end : loader.end]
        place = editor, at, editor.code(loader)
        for step in steps:
            name, call, function = variable(editor, root), step.site.node, step.function
            caller = self.patch.edit(step.site.file)
            # A generator runs when it is drawn from, which may be long after the call.
            if function is None or function.node.scope.yields or not isinstance(call, n.Call):
                break
            if any(isinstance(it, n.Name) for it in walk([loader]) if it is not root):
                break
            if loops_around(editor, editor.statement(at)):
                break  # the function begins several passes in one call
            if _restarts_now_and_then(editor, at):
                break
            if name.is_global and caller is editor:
                if scopes.owner_of(caller.scopes_around(call), root.id) is not editor.module:
                    break
                given: n.Expr | None = root
            elif (
                name.is_parameter and name.owner is function.node and all(_wraps(it, root.id) for it in name.statements)
            ):
                given = _argument_for(editor, function.node, root.id, call)
            else:
                break
            if given is None or not _is_place(given) or (outer := root_name(given)) is None:
                break
            rest = caller.text[outer.end : given.end] + rest
            editor, at, loader, root = caller, call, given, outer
            place = editor, at, root.id + rest
        return place

    def _sampler(self, found: Unadvanced, editor: Editor, at: n.Node, loader: str) -> tuple[str, str | None]:
        """The sampler's name, and the test that it needs where the loader may have another."""
        if found.cause == "uncounted":
            if any(not start.value for start in found.loader.starts if start.site == found.start.site):
                return loader, f"hasattr({loader}, {editor.style.string('set_epoch')})"
            return loader, None
        site = found.sampler.site
        assert site is not None
        sampler_editor = self.patch.edit(site.file)
        starts = [it for it in self.patch.program.loaders() if any(s.site == found.start.site for s in it.starts)]
        alike = all(_has_such_a_sampler(it, found) for it in starts)
        made = [site, found.loader.site, *(step.site for step in found.sampler.path.outwards() if step.kind == "call")]
        takes_anything = _is_in_wrapper(editor, at, found, loader) or _also_meets_a_wrapper(editor.program, found)
        certain = (
            alike and not takes_anything and not any(is_conditional(self.patch.edit(it.file), it.node) for it in made)
        )
        if certain and sampler_editor is editor and len({it.site for it in starts}) == 1:
            statement = editor.statement(site.node)
            name = statement.targets[0] if isinstance(statement, n.Assign) and statement.value is site.node else None
            in_view = editor.scope_of(statement) is editor.scope_of(at)
            if isinstance(name, n.Name) and in_view and variable(editor, name).definition:
                return name.id, None
        option, *inner = found.attributes
        code = ".".join((loader, *found.attributes))
        if certain:
            return code, None
        tested = loader if takes_anything else f"{loader}.{option}"
        for attribute in found.attributes if takes_anything else inner:
            tested = f"getattr({tested}, {editor.style.string(attribute)}, None)"
        if found.sampler.name != TORCH_SAMPLER:
            return code, f"hasattr({tested}, {editor.style.string('set_epoch')})"
        module = "torch.utils.data" + (".distributed" if "data.distributed import" in editor.text else "")
        cls = ensure_import(editor, module, "DistributedSampler", at=at)
        return code, f"isinstance({tested}, {cls})"

    def _counter(self, found: Unadvanced) -> str | None:
        """The loop's variable, where it counts epochs."""
        loop = found.loop.site.node
        if loop not in self._counters:
            self._counters[loop] = _epoch_variable(self.patch.edit(found.loop.site.file), found)
        return self._counters[loop]


def _restarts_now_and_then(editor: Editor, at: n.Node) -> bool:
    """Whether the function makes a new iterator only when it finds that the last has run out."""
    chain = editor.ancestors(at)
    inside = chain[chain.index(function_around(editor, at)) :]
    is_kept = any(isinstance(it, n.Attribute) for it in scopes.targets(editor.statement(at)))
    choices = (n.Handler, n.If) if is_kept else n.Handler
    return called_name(at) == "iter" and any(isinstance(it, choices) for it in inside)


def _wrapping(found: Unadvanced) -> tuple[Site, Step] | None:
    """Where each epoch hands the loader to a new object of the project's, such as a progress log, that iterates it."""
    methods = {it.function for it in found.start.path.outwards() if it.function and it.function.name == "__iter__"}
    for made in found.loader.run.instances:
        is_new = found.loop in made.path.outwards() and made.born < found.start.time
        if not (is_new and made.cls and made.args and made.site and isinstance(made.site.node, n.Call)):
            continue
        if not methods.isdisjoint(made.cls.find("__iter__")):
            given = zip(made.site.node.args, made.args.positional, strict=False)
            if argument := next((it for it, value in given if found.loader.obj in value and not it.star), None):
                return Site(made.site.file, argument.value), made.path
    return None


def _is_in_wrapper(editor: Editor, at: n.Node, found: Unadvanced, loader: str) -> bool:
    """Whether the pass begins in code that others may hand any iterable, such as the project's own progress bar."""
    function = function_around(editor, at)
    if not isinstance(function, n.FunctionDef) or scopes.contains(function, found.loader.site.node):
        return False
    if function.name.id in ("__iter__", "__next__"):
        return True
    steps = (it for each in editor.program.loaders() for start in each.starts for it in start.path.outwards())
    with_loaders = {it.site.node for it in steps if it.function and it.function.node is function}
    is_handed = loader in (param.name for param in function.params)
    return is_handed and any(call not in with_loaders for _, call in calls_of(editor, function))


def _also_meets_a_wrapper(program: Program, found: Unadvanced) -> bool:
    """Whether some run of the same loop goes through an iterable of the project's, which may have no sampler."""
    for start in (it for loader in program.loaders() for it in loader.starts if it.site != found.start.site):
        steps = list(start.path.outwards())
        inner = takewhile(lambda step: step.site != found.loop.site, steps)
        functions = [it.function for it in inner if it.function]
        iterates = any(it.name == "__iter__" or it.node.scope.yields for it in functions)
        if iterates and any(it.site == found.loop.site for it in steps):
            return True
    return False


def _next_epoch(found: Unadvanced, told: str) -> str:
    if found.loop in found.sampler.path.outwards():
        raise CannotFix("each epoch makes a new sampler, in code that is not told which epoch it is")
    return f"{told}.{'iteration' if found.cause == 'uncounted' else 'epoch'} + 1"


def _has_such_a_sampler(loader: Loader, found: Unadvanced) -> bool:
    option, *inner = found.attributes
    held = loader.given.get(option, ())
    for attribute in inner:
        held = objects(held)[0].fields.get(attribute, ()) if len(held) == len(objects(held)) == 1 else ()
    wanted = found.sampler.name, found.sampler.cls and found.sampler.cls.site
    return len(held) == 1 and [(it.name, it.cls and it.cls.site) for it in objects(held)] == [wanted]


def _epoch_variable(editor: Editor, found: Unadvanced) -> str | None:
    loop = found.loop.site.node
    if _counts_again(editor, found):
        return None
    if isinstance(loop, n.While):
        stepped = [it.target for it in loop.body if isinstance(it, n.AugAssign)]
        return next((dotted_name(it) for it in stepped if _is_epoch(places.last_name(it))), None)
    if not (isinstance(loop, n.For) and isinstance(name := loop.target, n.Name)) or scopes.bindings(loop.body, name.id):
        return None
    counts = called_name(loop.iterable) in ("range", "trange", "count") or bool(objects(found.loop.over, "range"))
    only = len(passes.repeating_loops(found.loader, found.start, found.sampler.born)) == 1
    if name.id == "_":
        if not (counts and only) or variable(editor, name).reads:
            return None
        editor.replace(name, renamed := local_name(editor, name, "epoch", "epoch_index"))
        return renamed
    # A loop over steps begins a new pass only now and then.
    every_round = not any(it.kind == "branch" and it.time > found.loop.time for it in found.start.path.outwards())
    return name.id if counts and (_is_epoch(name.id) or (only and every_round)) else None


def _outside_wrapping_branch(editor: Editor, at: n.Node, loader: str) -> n.Node:
    """A pass that begins where the loader is wrapped also takes place where that branch is skipped."""
    statement = editor.statement(at)
    names = scopes.stored_names(statement)
    meanings = (editor.code(it) for name in names for it in (name, *assigned_values(editor, name)))
    if not isinstance(statement, n.Assign) or loader not in meanings:
        return at
    chain = editor.ancestors(statement)
    floor = (loops_around(editor, statement) or [function_around(editor, statement)])[-1]
    return next((it for it in chain[chain.index(floor) :] if isinstance(it, n.If) and not scopes.is_guard(it)), at)


def _before_wrapping(editor: Editor, at: n.Node, loader: str) -> n.Node:
    """The first statement after which the loader's name may mean a wrapper."""
    bindings, loops = Variable.seen_from(editor, at, loader).statements, loops_around(editor, at)
    wrappings = [it for it in bindings if _wraps(it, loader) and it.start <= at.start]
    if wrappings and loops and not any(scopes.contains(loops[-1], it) and it not in wrappings for it in bindings):
        raise CannotFix(f"`{loader}` may mean a wrapper by then, which has no sampler")
    return wrappings[0] if wrappings else at


def _counts_again(editor: Editor, found: Unadvanced) -> bool:
    """Whether the loop runs several times with one sampler, so that its count would give the same orders again."""
    for step in (it for it in found.loop.outwards() if it is not found.loop and it.time > found.sampler.born):
        if step.kind == "loop":
            return True
        if step.function and isinstance(callee := step.function.node, n.FunctionDef):
            caller = function_around(editor.patch.edit(step.site.file), step.site.node)
            callers = (function_around(*it) for it in calls_of(editor.patch.edit(step.function.site.file), callee))
            if sum(it is caller for it in callers) > 1:
                return True
    return False


def _is_epoch(name: str) -> bool:
    return bool(places.words(name) & {"epoch", "ep"}) and not places.words(name) & {"loss", "time", "step", "steps"}


def _bars(found: Unadvanced) -> list[Event]:
    return [event for event in found.loader.run.seen("progress-bar") if event.subject is found.loader.obj]


def _calls_that_add_a_bar(found: Unadvanced) -> set[n.Node]:
    """Those that wrap the loader in a progress bar, themselves or through a function that returns it."""
    wrapping: set[n.Node] = set()
    for bar in _bars(found):
        inner = (it for it in bar.path.outwards() if it.function and found.loader.time < it.time)
        ended = (it.site.node for it in inner if it not in found.start.path.outwards())
        wrapping.update([bar.site.node, *ended])
    return wrapping


def _may_be_a_bar(editor: Editor, found: Unadvanced, at: n.Node, loader: str) -> bool:
    """A bar has no `sampler`. Where it replaces the loader under one name, the call goes before that."""
    if any(_wraps(it, loader) for it in Variable.seen_from(editor, at, loader).statements):
        return False
    made = made_at(editor.patch, (bar.site for bar in _bars(found)))
    seen = (it.node for it in trace(made) if it.editor is editor and not it.steps and editor.code(it.node) == loader)
    return any(function_around(editor, it) is function_around(editor, at) for it in seen)


def _iterated(editor: Editor, node: n.Node, bars: set[n.Node], depth: int = 0) -> list[n.Expr]:
    """What an expression iterates, through progress bars, `enumerate`, `zip` and names for their results."""
    if isinstance(node, n.Yield | n.Starred | n.Argument) and node.value:
        return _iterated(editor, node.value, bars, depth)
    if isinstance(node, n.Conditional):
        either = (leaf for it in (node.body, node.orelse) for leaf in _iterated(editor, it, bars, depth))
        return list({editor.code(it): it for it in either}.values())
    if isinstance(node, n.Call) and (node in bars or called_name(node) in _WRAPPERS | _COMBINERS) and node.args:
        given = node.args if called_name(node) in _COMBINERS else node.args[:1]
        inner = (it.value for it in given if it.keyword in (None, "iterable"))
        return [leaf for it in inner for leaf in _iterated(editor, it, bars, depth)]
    if isinstance(node, n.Name):
        earlier = (it for it in makers(editor, node) if it and it.end <= node.start)
        wrapped = [it for it in earlier if it in bars or called_name(it) in _WRAPPERS | _COMBINERS]
        if wrapped and depth < 3:
            leaves = _iterated(editor, max(wrapped, key=lambda it: it.start), bars, depth + 1)
            return (
                leaves if variable(editor, node).is_parameter else [it for it in leaves if dotted_name(it) != node.id]
            )
    return [node] if isinstance(node, n.Expr) else []


def _wraps(statement: n.Stmt, name: str) -> bool:
    """As `loader = tqdm(loader)` does."""
    value = statement.value if isinstance(statement, n.Assign) else None
    return isinstance(value, n.Call) and any(dotted_name(it.value) == name for it in value.args)


def _is_place(expr: n.Expr) -> bool:
    return root_name(expr) is not None and all(
        isinstance(node, n.Name | n.Attribute | n.Subscript | n.Constant) for node in walk([expr])
    )


def _argument_for(editor: Editor, function: n.FunctionDef | n.Lambda, name: str, call: n.Call) -> n.Expr | None:
    if isinstance(function, n.FunctionDef):
        if any(called_name(it) != "no_grad" for it in function.decorators) or called_name(call) != function.name.id:
            return None
        if isinstance(editor.parent(function), n.ClassDef) and instance_parameter(function) == name:
            return receiver(call) if called_name(receiver(call)) != "super" else None
    argument = argument_for(editor, function, name, call)
    return argument.value if argument else None


def _names_of(patch: Patch, found: Unadvanced) -> set[str]:
    """The targets of the statements that made the loader."""
    names = set()
    for site in (found.loader.site, *(step.site for step in found.loader.path.outwards() if step.kind == "call")):
        editor = patch.edit(site.file)
        if isinstance(site.node, n.Call):
            names |= {editor.code(target) for target in scopes.targets(editor.statement(site.node))}
    return names
