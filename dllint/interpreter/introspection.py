"""The builtins that inspect objects and make types."""

from __future__ import annotations

from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import partial
from typing import Literal

from dllint.interpreter import (
    attributes,
    choices,
    classes,
    conditions,
    construction,
    containers,
    evaluating,
    forms,
    gaps,
    iteration,
    modules,
    names,
    reflection,
    strings,
)
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import (
    ABSENT,
    ANY,
    FALSE,
    NONE,
    SEQUENCES,
    TRUE,
    Args,
    Atom,
    Bound,
    Class,
    Const,
    External,
    Function,
    ModuleValue,
    Obj,
    Site,
    Value,
    const,
    constants,
    external,
    join,
    objects,
    only_constant,
    usual,
)
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, is_main_test

# Those that Python gives a meaning. Any other such name is a project's own, which no library's base has.
_SPECIAL_NAMES = frozenset(
    {name for kind in (type, dict, list, float, property) for name in dir(kind)}
    | set("__next__ __enter__ __exit__ __slots__ __getattr__ __getitems__ __setstate__ __dataclass_fields__".split())
)


def _isinstance(m: Machine, args: Args) -> Value:
    answer = conditions.agreed(classes.is_instance(m, atom, args.get(1)) for atom in args.get(0))
    return m.unknown(kind="test") if answer is None else const(answer)


def _callable(m: Machine, args: Args) -> Value:
    value = args.get(0)
    callables = [it for it in objects(value) if it.kind == "partial" or (it.cls and it.cls.find("__call__"))]
    if all(isinstance(atom, Function | Bound | Class) or atom in callables for atom in value):
        return TRUE
    is_data = len(constants(value)) + len(objects(value, *containers.KINDS)) == len(value)
    return FALSE if is_data else m.unknown(kind="test")


def _has(m: Machine, value: Value, name: str) -> bool | None:
    def has(atom: object) -> bool | None:
        if isinstance(atom, ModuleValue):
            is_closed = atom.scope is not None and not atom.stars and not m.imports.submodule(atom.file, name)
            return name in atom.fields or name in atom.waiting or (False if is_closed else None)
        is_dunder = name[:2] == name[-2:] == "__"
        if isinstance(atom, External) and is_dunder and atom.name.rpartition(".")[2][:1].isupper():
            return None if name in _SPECIAL_NAMES else False
        if isinstance(atom, Class):
            may_inherit = name in _SPECIAL_NAMES if is_dunder else bool(atom.outside_bases)
            return bool(atom.find(name)) or (None if may_inherit else False)
        if isinstance(atom, Obj) and atom.kind == "dict" and ABSENT not in atom.fields.get(name, (ABSENT,)):
            return True
        is_config = isinstance(atom, Obj) and atom.is_exact and atom.kind in ("dict", "instance")
        if is_config and isinstance(atom, Obj) and name not in atom.fields and ANY not in atom.fields:
            return hasattr({}, name) or bool(atom.cls and (atom.cls.find(name) or name == "__dict__"))
        if isinstance(atom, Obj) and atom.kind == "dict" and name == "__dict__" and not atom.name:
            return False
        if not isinstance(atom, Obj) or atom.cls is None:
            return False if isinstance(atom, Const) and atom.value is None else None
        if name in atom.fields or atom.cls.find(name):
            return None if ABSENT in atom.fields.get(name, ()) else True
        if hasattr(object, name) or name == "__dict__":
            return None if name == "__dict__" and (atom.cls.find("__slots__") or atom.is_named_tuple) else True
        dynamic = ANY in atom.fields or atom.cls.find("__getattr__")
        return None if dynamic or m.libraries.may_inherit_attributes(atom) else False

    return conditions.agreed(map(has, value))


def _hasattr(m: Machine, args: Args) -> Value:
    name = only_constant(args.get(1))
    answer = None if name is None else _has(m, args.get(0), str(name.value))
    return m.unknown(kind="test") if answer is None else const(answer)


def _getattr(m: Machine, args: Args) -> Value:
    owner, wanted, fallback = args.get(0), args.get(1), args.get(2)
    results = []
    for name in constants(wanted):
        has = _has(m, owner, str(name))
        # Without a fallback, an owner that lacks it is not the one that a working program has here.
        having = tuple(it for it in owner if _has(m, (it,), str(name)) is not False)
        if having := having or (() if fallback else owner):
            results.append(attributes.get_attribute(m, having, str(name), args.site.node))
        if has is False or (has is None and len(constants(fallback)) < len(fallback)):
            results.append(fallback)
            containers.note_empty_fallback(m, fallback)
    unknown = tuple(atom for atom in wanted if not isinstance(atom, Const))
    if unknown and gaps.names_nothing(unknown):
        return join([*results, m.unknown(unknown)])
    for pattern in strings.patterns(choices.spelled_out(m, unknown)):
        results.append(_matching(m, owner, pattern, args.site) or m.unknown(unknown))
    return reflection.note_naming(m, wanted, join(results))


def _matching(m: Machine, owner: Value, pattern: str, site: Site) -> Value:
    """What a name that is only partly known may pick: a module's own definitions, or methods that it fits."""
    found: list[Value] = []
    for atom in owner:
        cls = atom.cls if isinstance(atom, Obj) else atom
        if isinstance(atom, ModuleValue):
            members = (it for name, it in modules.members(m, atom).items() if fnmatchcase(name, pattern))
            found += [value for value in members if any(_may_be_chosen(m, it, pattern) for it in value)]
        elif isinstance(cls, Class) and pattern.strip("*_"):
            fitting = dict.fromkeys(
                str(name) for it in cls.order for name in it.fields if fnmatchcase(str(name), pattern)
            )
            found += [attributes.get_attribute(m, (atom,), name, site.node) for name in fitting]
    return join(found)


def _may_be_chosen(m: Machine, atom: Atom, pattern: str) -> bool:
    """Nobody picks a `namedtuple(...)`, a metaclass or another script's program by a wholly unknown name."""
    if isinstance(atom, Function):
        return pattern != "*" or atom.frame is m.main or not _is_run_by_guard(atom)
    if not isinstance(atom, Class):
        return False
    is_record = atom.is_tuple and isinstance(atom.site.node, n.Call)
    return pattern != "*" or not (is_record or atom.is_metaclass)


def _is_run_by_guard(function: Function) -> bool:
    statements = function.frame.module.scope.statements if function.frame.module.scope else ()
    guards = (it.branches[0] for it in statements if isinstance(it, n.If) and is_main_test(it.branches[0].test))
    commands = (it.value for guard in guards for it in guard.body if isinstance(it, n.ExprStmt))
    return any(isinstance(it, n.Call) and dotted_name(it.func) == function.name for it in commands)


def _eval(m: Machine, args: Args) -> Value:
    """Of a known string, or of a dotted name with unknown parts, which is how programs choose a class."""
    text = usual(args.get(0))
    is_expression = text is not None and not str(text.value).replace(".", "_").isidentifier()
    if text and is_expression and (evaluated := evaluating.evaluate(m, text, args.site)):
        return evaluated
    if gaps.names_nothing(args.get(0)):
        return m.unknown(args.get(0))
    found = []
    for pattern in strings.patterns(choices.spelled_out(m, args.get(0))):
        first, *rest = pattern.split(".")
        if not all(part.replace("*", "_").isidentifier() for part in (first, *rest)):
            return m.gap("dllint follows `eval` only of a name or a known expression", args.site, args.get(0))
        node = args.site.node
        value = (
            _matching(m, (m.frame.module,), first, args.site)
            if "*" in first
            else names.load(m, n.Name(node.start, node.end, first))
        )
        for name in rest:
            value = (
                _matching(m, value, name, args.site) if "*" in name else attributes.get_attribute(m, value, name, node)
            )
        found.append(_if_called(m, value, args.site) if pattern == "*" else value)
    return reflection.note_naming(m, args.get(0), join(found)) or m.unknown(args.get(0))


def _if_called(m: Machine, definitions: Value, site: Site) -> Value:
    """Text of which nothing is known may be a number or a list too. Only a call shows that it names a definition."""
    made = m.gap("dllint does not know the text that `eval` is given", site)
    # The function that asks does not mean itself, the class that it builds, or a helper that it calls by name.
    own = [m.frame.function] if m.frame.function else []
    built = [it.owner for it in own if it.name == "__init__"]
    named = {name for function in own for name in forms.names_called(function.node)}
    meant = (it for it in definitions if not (isinstance(it, Function) and (it in own or it.name in named)))
    objects(made)[0].if_called = tuple(it for it in meant if it not in built)
    return made


def _import(m: Machine, args: Args) -> Value:
    name, wanted = args.get(0, "name"), args.get(3, "fromlist")
    module = modules.import_by_name(m, name, args.site)
    top = const(strings.text_pattern(name).partition(".")[0])
    return module if wanted and not constants(wanted) else modules.import_by_name(m, top, args.site)


def _issubclass(m: Machine, args: Args) -> Value:
    answer = conditions.agreed(classes.is_subclass(m, atom, args.get(1)) for atom in args.get(0))
    return m.unknown(kind="test") if answer is None else const(answer)


def _subclasses(m: Machine, args: Args) -> Value:
    direct: list[Value] = [(cls,) for cls in m.classes if any(it in base for it in args.get(0) for base in cls.bases)]
    return (containers.sequence(m, "tuple", direct, args.site),)


def _dir(m: Machine, args: Args) -> Value:
    module = args.get(0)[0] if len(args.get(0)) == 1 else None
    if not isinstance(module, ModuleValue):
        return ()
    return (containers.sequence(m, "list", list(map(const, modules.members(m, module))), args.site),)


def _still_held(owner: Obj, added: Value) -> Value:
    """The functions and instances under computed names. No read is given them, but workers are, if no hook objects."""
    if owner.cls is None or any(map(owner.cls.find, ("__getstate__", "__reduce__", "__reduce_ex__"))):
        return ()
    held = join([owner.fields.get(ANY, ()), added])
    return tuple(it for it in held if type(it) is Function or (type(it) is Obj and it.cls is not None))


def set_named(m: Machine, args: Args) -> Value:
    if name := only_constant(args.get(1)):
        attributes.set_attribute(m, args.get(0), str(name.value), args.get(2))
    else:
        for owner in objects(args.get(0), "instance", "unknown", "namespace", "dict"):
            containers.open_constants(m, owner)
            given = m.unknown() + _still_held(owner, args.get(2))
            m.store(owner, ANY, given)
            if not m.copied_at:
                m.record("write", owner, ANY, given, args.site)
        is_real = not (m.copied_at or any(it.assumed for it in objects(args.get(1))))
        for module in (it for it in args.get(0) if isinstance(it, ModuleValue) and is_real):
            m.record("write", module, ANY, m.unknown(), args.site)
        for function in (it for it in args.get(0) if isinstance(it, Function)):
            m.store(function, ANY, m.unknown())
    return NONE


def _vars(m: Machine, args: Args) -> Value:
    owners = [atom for atom in args.get(0) if isinstance(atom, ModuleValue)]
    copies = [modules.as_dict(m, module, args.site) for module in owners]
    return join(
        copies + [attributes.fields_as_dict(m, it) for it in objects(args.get(0), "instance", "namespace", "dict")]
    )


def _locals(m: Machine, args: Args) -> Value:
    if m.frame is m.frame.module:
        return modules.as_dict(m, m.frame.module, args.site)
    copy = m.obj("dict", args.site)
    copy.fields.update(m.frame.fields)
    return (copy,)


def _super(m: Machine, args: Args) -> Value:
    frame = m.frame
    while frame.parent is not None and (frame.function is None or frame.function.owner is None):
        frame = frame.parent
    named = [atom for atom in args.get(0) if isinstance(atom, Class)]
    proxy = m.obj("super", args.site)
    proxy.cls = named[0] if named else frame.function.owner if frame.function else None
    proxy.default = args.get(1) or frame.first_argument
    return (proxy,) if proxy.cls else ()


def _construct(m: Machine, args: Args) -> Value:
    rest = args.replacing(args.positional[1:])
    return join([construction.construct(m, cls, rest) for cls in args.get(0) if isinstance(cls, Class)])


def _type_of(atom: Atom) -> Value:
    if isinstance(atom, Obj) and atom.kind == "option" and atom.is_exact:
        atom = atom.default[0]
    if isinstance(atom, Const):
        # A path is kept as its text, and passes for a string here as it does with `isinstance`.
        return external(f"builtins.{type(atom.value).__name__}")
    if isinstance(atom, Obj) and atom.kind in SEQUENCES and not (atom.cls or atom.name or atom.assumed):
        return external(f"builtins.{atom.kind}")
    if isinstance(atom, Obj) and atom.cls is None and atom.kind in ("dict", "list") and atom.is_exact:
        return external(atom.name if "." in atom.name else f"builtins.{atom.kind}")
    return (atom.cls,) if isinstance(atom, Obj) and atom.cls else ()


def _type(m: Machine, args: Args) -> Value:
    if len(args.positional) != 3:
        types = [_type_of(atom) for atom in args.get(0)]
        return join(types) if all(types) else tuple(instance.cls for instance in objects(args.get(0)) if instance.cls)
    bases = iteration.listed(m, args.positional[1]) or [m.unknown()]
    made = m.new(Class(strings.text_pattern(args.positional[0]), args.site, m.frame, bases))
    for body in objects(args.positional[2], "dict"):
        made.fields.update((key, value) for key, value in body.fields.items() if isinstance(key, str))
    return (made,)


def bind_as(binding: Literal["static", "class", "property", "cached"], m: Machine, args: Args) -> Value:
    functions = tuple(atom for atom in args.get(0, "fget") if isinstance(atom, Function))
    for function in functions:
        function.binding = binding
    return functions


MODELS: dict[str, Callable[[Machine, Args], Value]] = {
    "isinstance": _isinstance,
    "issubclass": _issubclass,
    "type.__subclasses__": _subclasses,
    "type.__new__": lambda m, args: tuple(m.classes[-1:]),
    "type.__call__": _construct,
    "object.__new__": lambda m, args: construction.allocate(m, args),
    "eval": _eval,
    "__import__": _import,
    "dir": _dir,
    "globals": lambda m, args: modules.as_dict(m, m.frame.module, args.site),
    "callable": _callable,
    "hasattr": _hasattr,
    "getattr": _getattr,
    "setattr": set_named,
    "delattr": set_named,
    "object.__setattr__": set_named,
    "vars": _vars,
    "locals": _locals,
    "super": _super,
    "type": _type,
    "property": partial(bind_as, "property"),
    "staticmethod": partial(bind_as, "static"),
    "classmethod": partial(bind_as, "class"),
}
