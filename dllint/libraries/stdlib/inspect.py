"""`inspect`."""

from __future__ import annotations

from inspect import Parameter

from dllint.interpreter import calls, conditions, containers, definitions, modules
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import (
    NONE,
    Args,
    Atom,
    Bound,
    Class,
    External,
    Function,
    ModuleValue,
    Obj,
    Site,
    Value,
    const,
)
from dllint.libraries import describe, registry
from dllint.simulation import knowledge
from dllint.simulation.world import World

_KINDS = {
    "positional-only": Parameter.POSITIONAL_ONLY,
    "positional": Parameter.POSITIONAL_OR_KEYWORD,
    "*": Parameter.VAR_POSITIONAL,
    "keyword": Parameter.KEYWORD_ONLY,
    "**": Parameter.VAR_KEYWORD,
}
_KIND_VALUES = {kind.name: const(kind.value) for kind in _KINDS.values()}

registry.variable(" ".join(f"inspect.Parameter.{name}" for name in _KIND_VALUES))(
    lambda world, name: _KIND_VALUES[name.rpartition(".")[2]]
)


@registry.function("inspect.isclass inspect.isfunction inspect.ismodule")
def _is_a(world: World, name: str, args: Args) -> Value:
    wanted = {"inspect.isclass": Class, "inspect.isfunction": Function, "inspect.ismodule": ModuleValue}[name]
    imported = world.m.imported_modules
    if all(isinstance(it, External) and it.name.rpartition(".")[2][:1].isupper() for it in args.get(0)):
        return const(wanted is Class)
    if all(isinstance(it, External) and knowledge.is_module(it.name, imported) for it in args.get(0)):
        return const(wanted is ModuleValue)
    is_known = (
        not isinstance(it, External) and not (isinstance(it, Obj) and it.kind in ("unknown", "option"))
        for it in args.get(0)
    )
    answer = conditions.agreed(isinstance(it, wanted) for it in args.get(0)) if all(is_known) else None
    return world.m.unknown(kind="test") if answer is None else const(answer)


@describe.plain("inspect.getmembers")
def _getmembers(m: Machine, args: Args) -> Value:
    owners = [atom for atom in args.get(0) if isinstance(atom, ModuleValue)]
    members = [pair for owner in owners for pair in modules.members(m, owner).items()]
    test = args.get(1, "predicate")
    kept = (
        it
        for it in members
        if not test or m.assumptions.truth(calls.call(m, test, Args(args.site, [it[1]]))) is not False
    )
    pairs: list[Value] = [(containers.sequence(m, "tuple", [const(name), value], None),) for name, value in kept]
    return (containers.sequence(m, "list", pairs, args.site),) if owners else ()


@describe.plain("inspect.signature")
def _signature(m: Machine, args: Args) -> Value:
    """Builders use it to pass on only the arguments that a class takes."""
    subject = args.get(0, "obj")
    described = _described(subject[0]) if len(subject) == 1 else None
    if described is None:
        return ()
    function, bound = described
    parameters = m.obj("dict", args.site)
    parameters.is_exact = True
    for at, param in enumerate(function.node.params):
        if at >= bound or param.kind == "*":
            made = m.obj("parameter", args.site)
            made.fields.update([*_KIND_VALUES.items(), ("name", const(param.name))])
            made.fields["kind"] = _KIND_VALUES[_KINDS[param.kind].name]
            made.fields["default"] = definitions.defaults_of(m, function).get(param.name) or m.unknown()
            parameters.fields[param.name] = (made,)
    signature = m.obj("signature", args.site)
    signature.fields["parameters"] = (parameters,)
    return (signature,)


@describe.plain("inspect.getfullargspec inspect.getargspec")
def _argument_spec(m: Machine, args: Args) -> Value:
    subject = args.get(0, "func")
    if len(subject) != 1:
        return ()
    if isinstance(subject[0], External):
        known = knowledge.SIGNATURES.get(knowledge.key_of(subject[0].name.removesuffix(".__init__")))
        kinds = dict.fromkeys(("self", *known[0]), "positional") if known else {}
        return _spec(m, args.site, kinds, list(map(const, known[1]))) if known else ()
    if (described := _described(subject[0])) is None:
        return ()
    params, defaults = described[0].node.params, definitions.defaults_of(m, described[0])
    kinds = {param.name: param.kind.removesuffix("-only") for param in params}
    return _spec(m, args.site, kinds, [it for name, it in defaults.items() if kinds[name] == "positional"])


def _spec(m: Machine, site: Site, kinds: dict[str, str], defaults: list[Value]) -> Value:
    spec = m.obj("signature", site)
    for field, kind in (("args", "positional"), ("kwonlyargs", "keyword")):
        listed = containers.sequence(m, "list", [const(name) for name in kinds if kinds[name] == kind], site)
        listed.is_exact, spec.fields[field] = True, (listed,)
    for field, kind in (("varargs", "*"), ("varkw", "**"), ("keywords", "**")):
        spec.fields[field] = const(next((name for name in kinds if kinds[name] == kind), None))
    spec.fields["defaults"] = (containers.sequence(m, "tuple", defaults, site),) if defaults else NONE
    return (spec,)


def _described(subject: Atom) -> tuple[Function, int] | None:
    """The function whose parameters a signature shows, and how many of them are already bound."""
    found: Value = (subject,)
    if isinstance(subject, Class):
        is_plain = not subject.find("__new__") and not subject.metaclass and not subject.all_record_fields()
        found = subject.find("__init__") if is_plain else ()
    elif isinstance(subject, Bound):
        found = (subject.function,)
    seen: set[Atom] = set()
    while len(found) == 1 and isinstance(function := found[0], Function) and function not in seen:
        if "__wrapped__" not in function.fields:
            return function, int(isinstance(subject, Class | Bound))
        seen.add(function)
        found = function.fields["__wrapped__"]
    return None
