"""Changes the seeds that make workers or epochs repeat each other."""

from __future__ import annotations

import re

from dllint.analysis.program import Program
from dllint.analysis.queries import seedings, seeds
from dllint.analysis.queries.seedings import Seeding
from dllint.analysis.queries.seeds import Repeated
from dllint.codemods import scopes
from dllint.codemods.data.fixed_seeds import require_meant_to_vary
from dllint.codemods.data.seeding_workers import seed_in_init_function
from dllint.codemods.edits import calls, layout
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.edits.imports import ensure_import
from dllint.codemods.refactoring.callers import argument_for, callees, parameters
from dllint.codemods.refactoring.draws import seeded_by
from dllint.codemods.refactoring.expressions import (
    assigned_values,
    called_name,
    calls_in,
    comparand,
    library_name,
    local_name,
    variable,
)
from dllint.codemods.refactoring.members import use_at
from dllint.codemods.refactoring.reseeding import reseed, worker_info
from dllint.codemods.refactoring.tracing import Mention, reads_of, trace
from dllint.interpreter.values import Bound, Function, Obj, Site, Step, objects, tags_of
from dllint.project.hazard import CannotFix, Rewrite
from dllint.simulation.facts import RANK, WORKER_ID, Loader, Work
from dllint.syntax import nodes as n
from dllint.syntax.walk import children, dotted_name, is_same_code, walk

_FROM_TORCH = "seed it from torch's generator, which each worker seeds differently"
# Further apart than the seeds of any two ranks.
_EPOCH_STRIDE = "100_000"
_IN_WORKERS = """
    $worker = $info
    if $worker is not None:
        $seed = $varied
    """


def vary_draws(program: Program, found: Repeated) -> Rewrite:
    if found.cause == "out-of-reach":
        raise CannotFix("the transform has to be kept somewhere else")
    if found.cause in ("other-loader", "old-torch"):
        return seed_in_init_function(program, found)
    alike = [it for it in seeds.repeated_draws(program) if it.site == found.site]
    require_meant_to_vary(program, found, alike)
    if found.sent and objects((found.sent.holder,) if found.sent.holder else (), "distribution"):
        return _draw_from_numpy(program, found)
    if found.cause in seeds.COPIES:
        return reseed(program, [found, *(it for it in alike if it.cause in seeds.COPIES)])
    patch = Patch(program)
    if found.cause == "bound-method":
        return _call_through_module(patch, found)
    if found.cause == "late-seed":
        raise CannotFix("the code after this seed may be meant to draw the same numbers each time")
    if found.cause == "parent-seed":
        return _add_epoch(patch, found)
    work, seeding = found.loader.work, found.seeding
    assert work is not None and seeding is not None
    if found.first_word:
        return _replace_first_word(patch, found.first_word, seeding)
    if seeding.time < work.initialised and not seeds.is_unseeded(found.draw, seeding):
        return _seed_from_worker(patch, found.loader, seeding)
    draws = (it for it in work.seen("draw") if seeding in seedings.seedings_for(work, it))
    if any(seeds.must_agree(found.loader, it) for it in draws):
        raise CannotFix("it also orders a stream, on which workers that divide it must agree")
    if seedings.is_replayed(work, seeding, found.draw):
        return _draw_shared_seed(patch, work, found.site)
    if found.draw.subject is None and seedings.frequency(work, seeding, found.draw) == "item":
        return _drop_seeding(patch, work, seeding)
    if found.cause == "worker-id-seed" and (rewrite := _seed_in_place_of_id(patch, found.site)):
        return rewrite
    _require_torch_unseeded(work, but_at=found.site)
    return _seed_from_torch(patch, found)


def _replace_first_word(patch: Patch, state: Site, seeding: Seeding) -> Rewrite:
    """It is a numpy integer, which would overflow if a worker's seed were added to it."""
    editor = patch.edit(state.file)
    word, words = editor.ancestors(state.node)[-2:]
    if not (isinstance(word, n.Subscript) and isinstance(words, n.Subscript)):
        raise CannotFix("the state is kept, and may have other uses")
    *_, outer, user = editor.ancestors(word)
    is_sum = isinstance(user, n.Operation) and set(user.operators) <= {"+", "-"}
    has_one_addend = is_sum and len(list(children(user))) == 2 and isinstance(outer, n.Argument)
    if isinstance(user, n.Argument) or (has_one_addend and tags_of(seeding.seed) & {RANK, WORKER_ID} == {WORKER_ID}):
        editor.replace(word, f"{ensure_import(editor, 'torch', at=word)}.initial_seed() % 2**31")
        return patch.rewrite("take the number from `torch.initial_seed()`", safe=False)
    # Workers' initial seeds are consecutive, and would overlap once a rank is added to them.
    editor.replace(word, _draw_from_torch(editor, word))
    return patch.rewrite(_FROM_TORCH, safe=False)


def _draw_from_numpy(program: Program, found: Repeated) -> Rewrite:
    """Each draw from one of SciPy's distributions is told to use the worker's own global generator."""
    patch, drawn = Patch(program), (it for _, work in program.working() for it in work.seen("draw"))
    for site in dict.fromkeys(it.site for it in drawn if it.subject and it.subject.site == found.site):
        call, editor = site.node, patch.edit(site.file)
        if not isinstance(call, n.Call) or called_name(call) != "rvs" or not _lacks_generator(call):
            raise CannotFix("workers draw from it in a way that cannot be given another generator")
        calls.add_argument(editor, call, f"random_state={ensure_import(editor, 'numpy', at=call)}.random")
    return patch.rewrite("draw from the worker's own global generator", safe=False)


def _lacks_generator(call: n.Call) -> bool:
    return len(call.args) < 2 and all(it.keyword in (None, "size") and not it.star for it in call.args)


def _require_torch_unseeded(work: Work, but_at: Site | None = None) -> None:
    if any(it.name == "torch" and it.site != but_at and it.time > work.initialised for it in work.seen("seed")):
        raise CannotFix("torch's generator, from which the seed would come, is seeded here too")


def _draw_from_torch(editor: Editor, at: n.Node) -> str:
    return f"int({ensure_import(editor, 'torch', at=at)}.randint(2**31, ()))"


def _draw_shared_seed(patch: Patch, work: Work, site: Site) -> Rewrite:
    """The draws that repeat each other go on doing so, where one variable gives their seed."""
    editor = patch.edit(site.file)
    if (shared := _computation(editor, _seed_of(site.node))) is None:
        raise CannotFix("the same seed is set more than once, so those draws may be meant to match")
    _require_torch_unseeded(work)
    editor.replace(shared, _draw_from_torch(editor, shared))
    return patch.rewrite(_FROM_TORCH, safe=False)


def _seed_in_place_of_id(patch: Patch, site: Site) -> Rewrite | None:
    """Where the seed is `get_worker_info().id`, or a sum with that, the same object has a better one."""
    editor, seed = patch.edit(site.file), _seed_of(site.node)
    terms = seed.operands if isinstance(seed, n.Operation) and set(seed.operators) == {"+"} else [seed]
    ids = [it for it in terms if isinstance(it, n.Attribute) and it.attr == "id"]
    if seed is None or len(ids) != 1:
        return None
    info = ids[0].value
    sources = assigned_values(editor, info) if isinstance(info, n.Name) else [info]
    if not sources or any(called_name(it) != "get_worker_info" for it in sources):
        return None
    varied = editor.text[seed.start : ids[0].end - len("id")] + "seed" + editor.text[ids[0].end : seed.end]
    for each in _same_seeds(editor, seed):
        editor.replace(each, f"({varied}) % 2**32" if len(terms) > 1 else f"{varied} % 2**32")
    return patch.rewrite("seed it from `get_worker_info().seed`", safe=False)


def _same_seeds(editor: Editor, seed: n.Expr) -> list[n.Expr]:
    """With those that the statements beside it give to other generators, drawn from today or not."""
    beside = (it.value for it in editor.block(editor.statement(seed)) if isinstance(it, n.ExprStmt))
    given = (it.args[0].value for it in beside if isinstance(it, n.Call) and it.args)
    alike = (it for it in given if is_same_code(it, seed) and _only_seed([Mention(editor, it)]))
    return list(dict.fromkeys([seed, *alike]))


def _computation(editor: Editor, seed: n.Expr) -> n.Expr | None:
    """What a local is assigned, where it serves only as a seed."""
    held = variable(editor, seed) if isinstance(seed, n.Name) else None
    if held is None or held.is_global or not isinstance(made := held.definition, n.Assign):
        return None
    is_plain = [type(it) for it in made.targets] == [n.Name]
    return made.value if is_plain and _only_seed(reads_of(held)) else None


def _only_seed(mentions: list[Mention]) -> bool:
    """Whether each is given to a call that seeds, directly or through the project's functions."""
    given = ((it.editor, it.use.call) for it in trace(mentions))
    return all(call and (seeded_by(editor, call) or callees(editor, call)) for editor, call in given)


def _drop_seeding(patch: Patch, work: Work, seeding: Seeding) -> Rewrite:
    """A helper that only seeds may serve the parent too, so it is the call of it that goes."""
    site = seeding.site
    for step in (it for it in seeding.path.outwards(until=("worker",)) if it.function):
        if any(step in draw.path.outwards() for draw in work.seen("draw")):
            break
        if any(step in it.path.outwards() for it in work.changes if it.holder.born < step.time):
            raise CannotFix("the function that sets the seed does more than that")
        site = step.site
    editor = patch.edit(site.file)
    statement = editor.statement(site.node)
    if not isinstance(statement, n.ExprStmt) or statement.value is not site.node:
        raise CannotFix("the call that sets the seed is part of a larger statement")
    editor.remove(statement)
    return patch.rewrite("remove it, since torch seeds each worker", safe=False)


def _seed_of(call: n.Node) -> n.Expr:
    argument = None
    if isinstance(call, n.Call):
        argument = (
            calls.find_argument(call, "seed", 0) or calls.find_argument(call, "a") or calls.find_argument(call, "x")
        )
    if argument is None:
        raise CannotFix("its seed is not among the call's arguments")
    inner = argument.value
    wraps = isinstance(inner, n.Call) and re.search(
        r"PCG64|MT19937|Philox|SFC64|Sequence", dotted_name(inner.func) or ""
    )
    return _seed_of(inner) if wraps else inner


def _passed(patch: Patch, seed: n.Expr, step: Step) -> n.Expr | None:
    """What a call gives for the parameter that a seed is."""
    function, call = step.function, step.site.node
    if function is None or not isinstance(call, n.Call) or not (home := patch.readable(function.site.file)):
        return None
    used = [it.name for it in parameters(home, function.node) if it.name in scopes.free_names([seed])]
    argument = argument_for(home, function.node, used[0], call) if used else None
    return argument.value if argument else None


def _sum(editor: Editor, seed: n.Expr, addend: str, stride: str = "") -> str:
    """The old seed stays in where it may tell ranks apart. `stride` leaves room for the addend between any two."""
    if not scopes.free_names([seed]):
        return f"{addend} % 2**32"
    if isinstance(seed, n.Sequence):
        return f"[{', '.join(map(editor.code, seed.items))}, {addend} % 2**32]"
    if isinstance(seed, n.FString):
        return f"{editor.code(seed)} + {editor.style.string('-')} + str({addend})"
    is_term = isinstance(seed, n.Operation) and set(seed.operators) <= ({"*"} if stride else {"+", "-", "*"})
    code = editor.code(seed) if is_term else editor.operand(seed)
    return f"({code}{stride and f' * {stride}'} + {addend}) % 2**32"


def _id_parameter(loader: Loader, function: Function) -> str:
    """The one to which torch gives the worker's id. Empty where that is not known."""
    given = tuple(it for it in loader.given.get("worker_init_fn", ()) if isinstance(it, Function | Bound | Obj))
    params = function.node.params
    if len(params) == 1:
        return params[0].name
    bound = [it.args.positional for it in objects(given, "partial") if it.args and it.args.get(0) == (function,)]
    if len(bound) == len(given) == 1:
        at = len(bound[0]) - 1
    elif given == (function,):
        at = 0
    else:
        return ""
    return params[at].name if at < len(params) else ""


def _with_worker_seed(editor: Editor, seed: n.Expr, info: str, worker_id: str = "") -> str:
    """Workers' seeds are consecutive, so in a plain sum one rank's second worker would repeat the next one's first."""
    if scopes.free_names([seed]) <= {worker_id}:
        return f"{info}.seed % 2**32"
    terms = seed.operands if isinstance(seed, n.Operation) and seed.operators == ("+",) else ()
    # The worker's seed has its id in it already.
    seed = next(it for it in terms if dotted_name(it) != worker_id) if worker_id in map(dotted_name, terms) else seed
    return _sum(editor, seed, f"{info}.seed", stride=f"{info}.num_workers")


def _seed_from_worker(patch: Patch, loader: Loader, seeding: Seeding) -> Rewrite:
    """In an init function. A helper that it calls may serve the parent too, so the argument changes where it can."""
    file, seed = seeding.site.file, _seed_of(seeding.site.node)
    *inner, outermost = [step for step in seeding.path.outwards(until=("worker",)) if step.function]
    for step in inner:
        if (given := _passed(patch, seed, step)) is None:
            break
        file, seed, inner = step.site.file, given, inner[1:]
    if objects(seeding.seed, "list", "tuple", "str") and not isinstance(seed, n.Sequence | n.FString):
        raise CannotFix("its seed is not a number, and is put together elsewhere")
    editor = patch.edit(file)
    info = worker_info(editor, seed)
    assert outermost.function is not None
    called = any(use_at(editor, it).outer for it in editor.index.mentions(outermost.function.name))
    if (inner or called) and (function := _function_taking(editor, seed)):
        # One change serves all the generators that it seeds.
        worker = local_name(editor, seed, "worker_info", "worker")
        varied = _with_worker_seed(editor, seed, worker)
        code = editor.style.template(_IN_WORKERS, worker=worker, info=info, seed=editor.code(seed), varied=varied)
        editor.prepend(function, code)
    elif inner or called:
        varied = _with_worker_seed(editor, seed, info)
        editor.replace(seed, f"{comparand(editor, seed)} if {info} is None else {varied}")
    else:
        alike = [shared] if (shared := _computation(editor, seed)) else _same_seeds(editor, seed)
        first, worker_id = min(alike, key=lambda it: it.start), _id_parameter(loader, outermost.function)
        varied, lines = _with_worker_seed(editor, first, info, worker_id), []
        if known := _variable_for(editor, info, first):
            varied = varied.replace(info, known)
        elif varied.count(info) > 1 and isinstance(editor.scope_of(first), n.FunctionDef):
            worker = local_name(editor, seed, "worker", "worker_info")
            varied, lines = varied.replace(info, worker), [f"{worker} = {info}"]
        if len(alike) > 1:
            name = local_name(editor, seed, "worker_seed", "new_seed")
            varied, lines = name, [*lines, f"{name} = {varied}"]
        if lines:
            editor.insert_before(editor.statement(first), "\n".join(lines))
        for each in alike:
            editor.replace(each, varied)
    return patch.rewrite("seed it from `get_worker_info().seed`", safe=False)


def _variable_for(editor: Editor, code: str, at: n.Node) -> str | None:
    """One that a statement above has set to this code, and that nothing sets again."""
    above = (it for it in editor.block(editor.statement(at)) if isinstance(it, n.Assign) and it.end <= at.start)
    names = (it.targets[0] for it in above if it.value and layout.tokens(editor.code(it.value)) == layout.tokens(code))
    return next((it.id for it in names if isinstance(it, n.Name) and variable(editor, it).definition), None)


def _function_taking(editor: Editor, seed: n.Expr) -> n.FunctionDef | None:
    """The function whose parameter the seed is, where it does nothing with that but seed."""
    if not isinstance(seed, n.Name) or not isinstance(owner := (held := variable(editor, seed)).owner, n.FunctionDef):
        return None
    return owner if held.is_parameter and not held.bindings and _only_seed(reads_of(held)) else None


def _seed_from_torch(patch: Patch, found: Repeated) -> Rewrite:
    """Torch's own generator differs in each worker, and moves on between the epochs of a persistent one."""
    editor, call = patch.edit(found.site.file), found.site.node
    assert isinstance(call, n.Call)
    draw = _draw_from_torch(editor, call)
    if found.seeding and seeds.is_unseeded(found.draw, found.seeding):
        editor.wrap(call, "", f".manual_seed({draw})")
    else:
        seed = _seed_of(call)
        varied = _sum(editor, seed, draw).replace(f"{draw} % 2**32", draw)
        if found.cause == "clock-seed" and not _may_have_rank(editor, seed):
            varied = draw
        elif found.cause not in ("clock-seed", "per-call", "fixed-per-call", "per-pass"):
            varied = f"{comparand(editor, seed)} if {worker_info(editor, call)} is None else {varied}"
        editor.replace(seed, varied)
    return patch.rewrite(_FROM_TORCH, safe=False)


def _may_have_rank(editor: Editor, seed: n.Expr) -> bool:
    """Any variable may hold one. Only literals and the clock cannot."""
    names = (library_name(editor, it) for it in walk([seed]) if isinstance(it, n.Name))
    return any(it.partition(".")[0] not in ("time", "datetime", "math", "int", "round") for it in names)


def _add_epoch(patch: Patch, found: Repeated) -> Rewrite:
    run = found.loader.run
    event = [it for it in run.seen("seed") if it.site == found.site and it.path.within("loop")][-1]
    file, seed = found.site.file, _seed_of(found.site.node)
    for step in event.path.outwards():
        loop = step.site.node
        if step.kind == "loop" and isinstance(loop, n.For) and (names := scopes.target_names(loop.target)):
            editor = patch.edit(file)
            if any(called_name(it) in ("range", "trange", "enumerate", "count") for it in calls_in([loop.iterable])):
                code = editor.code(seed) if isinstance(seed, n.Constant) else editor.operand(seed)
                editor.replace(seed, f"{code} + {f'{_EPOCH_STRIDE} * ' * _may_have_rank(editor, seed)}{names[0].id}")
                return patch.rewrite("add the epoch to the seed", safe=False)
        elif step.function is not None:
            if (given := _passed(patch, seed, step)) is None:
                raise CannotFix("the function that sets the seed is not told the epoch")
            file, seed = step.site.file, given
    raise CannotFix("its loop does not count the epochs")


def _call_through_module(patch: Patch, found: Repeated) -> Rewrite:
    """A function of the module is pickled by name, and finds the worker's own generator."""
    write = next((link.write for link in found.sent.inwards() if link.write), None) if found.sent else None
    name = found.draw.name.rpartition(".")[2]
    sites = [found.site]
    for step in write.path.outwards() if write else ():
        sites += [step.function.site, step.site] if step.function else []
    sites += [Site(file, patch.edit(file).top_statement(node)) for file, node in (*sites, found.loader.site)]
    for file, root in sites:
        editor = patch.edit(file)
        nodes = list(walk([root]))
        called = {node.func for node in nodes if isinstance(node, n.Call)}
        inner = {node.value for node in nodes if isinstance(node, n.Attribute)}
        mentions = [it for it in nodes if isinstance(it, n.Expr) and library_name(editor, it) == found.draw.name]
        if mentions := [it for it in mentions if it not in called and it not in inner]:
            wrapper = editor.fresh_name(f"_{name}", f"_draw_{name}")
            module, _, _ = found.draw.name.partition(".")
            function = ensure_import(editor, module, at=mentions[0]) + found.draw.name[len(module) :]
            template = '''
                def $wrapper(*args, **kwargs):
                    """Pickled by name, whereas `$function` would take a copy of the random state with it."""
                    return $function(*args, **kwargs)
                '''
            editor.define(editor.style.template(template, wrapper=wrapper, function=function), mentions[0])
            for mention in mentions:
                editor.replace(mention, wrapper)
            return patch.rewrite("keep a function that calls it", safe=False)
    raise CannotFix("the place where it is chosen cannot be found")
