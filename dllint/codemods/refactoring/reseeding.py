"""Reseeds a random generator once in each worker.

The new seed mixes the worker's seed with a draw from the generator, so that two generators which differed still do.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from dllint.analysis.program import Program
from dllint.analysis.queries import seeds
from dllint.codemods.edits.editor import Editor, Patch, find_method
from dllint.codemods.edits.imports import ensure_import
from dllint.codemods.refactoring.expressions import called_name, is_literally, receiver
from dllint.codemods.refactoring.members import Member
from dllint.codemods.refactoring.module_variables import ModuleVariable, variable_holding
from dllint.codemods.refactoring.pickle_hooks import after_unpickling, change_state
from dllint.interpreter.values import Const, ModuleValue, Obj, Site
from dllint.libraries import imgaug
from dllint.project.hazard import CannotFix, Rewrite
from dllint.simulation.facts import Loader, Sent
from dllint.simulation.knowledge import GENERATOR_KEYWORDS
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk

_MESSAGE = "reseed it once in each worker"
_SUMMARY = "Reseeded once in each worker, so that workers and epochs draw different numbers."
# By the generator's maker: the module that the statement needs, and the statement.
# Each changes the generator in place, so that its other names and its stored methods follow.
_NUMPY = ("", "bits = $rng.bit_generator\nbits.state = type(bits)([worker.seed, bits.random_raw()]).state")
_RESEEDING = {
    "numpy.random.default_rng": _NUMPY,
    "numpy.random.Generator": _NUMPY,
    "numpy.random.RandomState": ("", "$rng.seed((worker.seed + $rng.randint(2**31)) % 2**32)"),
    imgaug.AUGMENTER: ("", "$rng.seed_((worker.seed + int($rng.random_state.generate_seed_())) % 2**32)"),
    "random.Random": ("", "$rng.seed(worker.seed + $rng.getrandbits(32))"),
    "torch.Generator": ("torch", "$rng.manual_seed(worker.seed + int($module.randint(2**31, (), generator=$rng)))"),
}

_RESEEDED = f'''
    $seen = {{}}


    def $name(rng):
        """{_SUMMARY}"""
        worker = $info
        if worker is not None and $seen.get(rng) != worker.seed:
            $seen[rng] = worker.seed
            $statement
        return rng
    '''


def worker_info(editor: Editor, at: n.Node) -> str:
    return ensure_import(editor, "torch.utils.data", "get_worker_info", at=at) + "()"


def reseed(program: Program, everywhere: Sequence[seeds.Repeated]) -> Rewrite:
    """These are about the generators that one call makes, which several classes may keep."""
    patch, done = Patch(program), set[Hashable]()
    generators = [(found, it) for found in everywhere if (it := found.draw.subject)]
    if any(_orders_a_stream(found.loader, it) for found, it in generators):
        raise CannotFix("it also orders a stream, on which workers that divide it must agree")
    try:
        for found, generator in generators:
            place = _keeper(patch, found, generator)
            if place is None and _is_reached_by_an_alias(found.loader, generator):
                raise CannotFix("workers would not go through the function that reseeds it")
            if place not in done:
                done.add(place)
                _reseed_where_kept(patch, found, generator)
    except CannotFix:
        return _reseed_at_draws(program, generators[0][1])
    return patch.rewrite(_MESSAGE, safe=False)


def _keeper(patch: Patch, found: seeds.Repeated, generator: Obj) -> Hashable:
    """The class and the attribute that hold it. None where it stays in the module or the class body that makes it."""
    assert generator.site is not None
    if not found.sent or isinstance(patch.edit(generator.site.file).scope_of(generator.site.node), n.ClassDef):
        return None
    member = Member.holding(patch, found.sent)
    return member.cls, member.name


def _is_reached_by_an_alias(loader: Loader, generator: Obj) -> bool:
    """Whether a worker first reads it from a global that was assigned from another, as by `rng = settings.rng`."""
    read = next((it for it in loader.work.reads if generator in it.value), None) if loader.work else None
    if not (read and generator.site and isinstance(read.holder, ModuleValue)):
        return False
    statements = (it.site.node for it in read.holder.writes.get(read.key, ()))
    return any(isinstance(it, n.Assign) and generator.site.node not in walk([it]) for it in statements)


def _reseed_where_kept(patch: Patch, found: seeds.Repeated, generator: Obj) -> None:
    assert generator.site is not None and found.loader.work is not None
    owner = patch.edit(generator.site.file).scope_of(generator.site.node)
    read = next((it for it in found.loader.work.reads if generator in it.value and isinstance(it.holder, Obj)), None)
    if found.sent is not None and not isinstance(owner, n.ClassDef):
        if found.sent.attribute is not found.sent:
            raise CannotFix("it is not kept directly in an attribute of one of the project's classes")
        _reseed_attribute(Member.holding(patch, found.sent), generator)
    elif isinstance(owner, n.ClassDef) and read and isinstance(read.holder, Obj):
        _reseed_in_methods(Member(patch, read.holder, str(read.key), generator.site), generator)
    else:
        _reseed_global(variable_holding(patch, generator.site), generator)


def pickle_generator(member: Member, sent: Sent, generator: Obj) -> Rewrite:
    """A `torch.Generator` is sent as its state, and reseeded unless the program sees to that."""
    editor, work = member.editor, sent.loader.work
    if sent.attribute is not sent or _may_be_none(member, generator):
        raise CannotFix(f"`{member.name}` does not always hold just a generator")
    if any(_holds_elsewhere(it, sent) for it in sent.loader.sent if it.pickled):
        raise CannotFix("something else that workers are sent holds the same generator")
    events = [event.kind for event in work.events if event.subject is generator] if work else []
    repeats = (
        work is not None and "draw" in events and "seed" not in events and not _orders_a_stream(sent.loader, generator)
    )
    name = _reseed_attribute(member, generator) if repeats else member.name
    torch, key = ensure_import(editor, "torch", at=member.cls), member.key if name == member.name else name
    change_state(member, {key: f"self.{name}.get_state().tolist()"})
    after_unpickling(
        member,
        f"generator_state = {torch}.tensor(self.{name}, dtype={torch}.uint8)\n"
        f"self.{name} = {torch}.Generator()\n"
        f"self.{name}.set_state(generator_state)",
    )
    return member.patch.rewrite("pickle its state" + f", and {_MESSAGE}" * repeats, safe=not repeats)


def _holds_elsewhere(other: Sent, generator: Sent) -> bool:
    fields = other.atom.fields if isinstance(other.atom, Obj) else {}
    return other.atom is not generator.holder and any(generator.atom in value for value in fields.values())


def _orders_a_stream(loader: Loader, generator: Obj) -> bool:
    draws = loader.work.seen("draw") if loader.work else []
    return any(draw.subject is generator and seeds.must_agree(loader, draw) for draw in draws)


def _may_be_none(member: Member, generator: Obj) -> bool:
    values = list(member.values())
    made = {_RESEEDING.get(it.name) if isinstance(it, Obj) else None for it in values if not isinstance(it, Const)}
    if made - {_RESEEDING[generator.name]}:
        raise CannotFix(f"`{member.name}` may also hold something else")
    writes = member.holder.writes.get(member.name, ())
    return any(isinstance(atom, Const) for atom in values) and not (
        len(writes) > 1 and writes[-1].value == (generator,)
    )


def _body(editor: Editor, generator: Obj, rng: str, mark: str, at: n.Node, also: str = "") -> str:
    template = f"""
        worker = $info
        if worker is not None and worker.seed != $mark{also}:
            $mark = worker.seed
            $reseeding
        """
    reseeding = _reseeding(editor, generator, rng, at)
    return editor.style.template(template, info=worker_info(editor, at), mark=mark, reseeding=reseeding)


def _reseeding(editor: Editor, generator: Obj, rng: str, at: n.Node) -> str:
    module, statement = _RESEEDING[generator.name]
    return editor.style.template(statement, rng=rng, module=module and ensure_import(editor, module, at=at))


def _reseed_attribute(member: Member, generator: Obj) -> str:
    """Gives the name of the attribute that then holds the generator."""
    editor, optional = member.editor, _may_be_none(member, generator)
    hooks = [method for method in member.methods if method.name.id in ("__getstate__", "__setstate__")]
    in_hooks = any(is_literally(node, member.name) for node in walk(hooks))
    # A stored method, or another name for it, would draw without going through a property.
    early = (use for use in member.reads if use.function_name not in member.worker_methods)
    has_alias = any(not (use.outer and isinstance(use.outer.parent, n.Call) and use.outer.outer) for use in early)
    if member.obstacle_to_property() or in_hooks or has_alias:
        _reseed_in_methods(member, generator, everywhere=has_alias)
        return member.name
    stem = member.name.strip("_")
    slot, mark = member.fresh(f"_{stem}", f"_own_{stem}"), member.fresh(f"_{stem}_worker_seed")
    for use in member.stores:
        editor.replace(use.node, f"self.{slot}")
    for use in member.stores:
        # One that a worker makes for itself has the seed that the program wants.
        is_own = use.function_name in member.worker_methods and not Site(use.file, use.statement).contains(
            generator.site
        )
        seed = f"getattr({worker_info(editor, use.node)}, {editor.style.string('seed')}, None)" if is_own else "None"
        editor.insert_after(use.statement, f"self.{mark} = {seed}")
    also = f" and self.{slot} is not None" * optional
    body = _body(editor, generator, f"self.{slot}", f"self.{mark}", member.cls, also)
    template = f'@property\ndef $name(self):\n    """{_SUMMARY}"""\n    $body\n    return self.$slot'
    member.add_method(editor.style.template(template, name=member.name, body=body, slot=slot))
    return slot


def _reseed_in_methods(member: Member, generator: Obj, *, everywhere: bool = False) -> None:
    """Where it cannot become a property, each method that workers run reseeds it first."""
    editor, stem = member.editor, member.name.strip("_")
    uses = [use for use in member.reads if use.own and use.function_name in member.worker_methods]
    functions = [(use.file, use.function) for use in uses]
    if everywhere:
        entries = (find_method(member.cls, name) for name in ("__getitem__", "__getitems__", "__iter__", "__call__"))
        functions = [(editor.file, it) for it in entries if it] or functions
    if not functions:
        raise CannotFix("workers draw from it outside its class")
    method, mark = member.fresh(f"_reseed_{stem}"), member.fresh(f"_{stem}_worker_seed")
    for file, function in dict.fromkeys(functions):
        assert function is not None
        member.patch.edit(file).prepend(function, f"{function.params[0].name}.{method}()")
    declared = [it for it in member.cls.scope.statements if isinstance(it, n.Assign)]
    if declared:
        editor.insert_after(declared[-1], f"{mark} = None")
    else:
        editor.prepend(member.cls, f"{mark} = None\n")
    also = f" and self.{member.name} is not None" * _may_be_none(member, generator)
    if member.is_frozen:
        raise CannotFix("its class is frozen")
    body = _body(editor, generator, f"self.{member.name}", f"self.{mark}", member.cls, also)
    summary = "Once in each worker, so that workers and epochs draw different numbers."
    member.add_method(
        editor.style.template(f'def $name(self):\n    """{summary}"""\n    $body', name=method, body=body)
    )


def _reseed_global(variable: ModuleVariable, generator: Obj) -> None:
    name, mark = variable.name, variable.companion("worker_seed")
    if name in ("worker", "bits"):
        raise CannotFix("its name is needed for something else")
    if not isinstance(variable.value, n.Call):
        raise CannotFix("it is kept inside a container")
    variable.declare(f"{mark} = None")
    body = _body(variable.editor, generator, variable.spelled(name), variable.spelled(mark), variable.first_use)
    variable.read_through(_SUMMARY, body, [mark])


def _reseed_at_draws(program: Program, generator: Obj) -> Rewrite:
    """For a generator with no name of its own: one in a `partial`, a closure, a container or a default."""
    patch = Patch(program)
    draws = [(loader, work, draw) for loader, work in program.working() for draw in work.seen("draw")]
    sites = {draw.site: draw.name for *_, draw in draws if draw.subject and draw.subject.site == generator.site}
    for loader, work, draw in draws:
        other = draw.subject
        if draw.site not in sites:
            continue
        if other is None:
            raise CannotFix("the code that draws from it may also draw from a global generator")
        is_seeded = other.born > work.began or any(event.subject is other for event in work.seen("seed"))
        if is_seeded or _RESEEDING.get(other.name) != _RESEEDING[generator.name] or _orders_a_stream(loader, other):
            raise CannotFix("the code that draws from it also serves generators that must stay as they are")
    for file in dict.fromkeys(site.file for site in sites):
        editor = patch.edit(file)
        mentions = [_drawn_from(site.node, method) for site, method in sites.items() if site.file == file]
        helper = _reseeding_function(editor, generator, min(mentions, key=lambda it: it.start))
        for mention in mentions:
            editor.wrap(mention, f"{helper}(", ")")
    return patch.rewrite(_MESSAGE, safe=False)


def _drawn_from(draw: n.Node, method: str) -> n.Expr:
    given = [it.value for it in draw.args if it.keyword in GENERATOR_KEYWORDS] if isinstance(draw, n.Call) else []
    found = given[0] if given else receiver(draw)
    if found is None or not (given or called_name(draw) == method):
        raise CannotFix("workers draw from it through a stored method")
    return found


def _reseeding_function(editor: Editor, generator: Obj, at: n.Node) -> str:
    """The name of a function that gives a generator back reseeded. One that an earlier fix wrote is used again."""
    pieces = {"info": worker_info(editor, at), "statement": _reseeding(editor, generator, "rng", at)}

    def code(name: str) -> str:
        return editor.style.template(_RESEEDED, name=name, seen=f"{name}_cache", **pieces)

    if name := editor.written_before(at, lambda it: code(it).partition("\n")[2]):
        return name
    name = editor.fresh_name("_for_this_worker")
    # Above every function and class, so that a later fix can use it wherever it draws.
    definitions = (it for it in editor.statements if isinstance(it, n.FunctionDef | n.ClassDef))
    editor.define(code(name), min([at, *definitions], key=lambda it: it.start))
    return name
