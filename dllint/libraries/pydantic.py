"""pydantic and dacite, which make records from nested dicts by the annotations of their fields."""

from __future__ import annotations

from functools import partial

from dllint.interpreter import annotated, calls, construction, containers, definitions, iteration
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import NONE, Args, Class, Obj, Site, Value, constants, external, join, objects
from dllint.libraries import describe, registry
from dllint.libraries.stdlib import records
from dllint.simulation import config_values
from dllint.simulation.world import World
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name


@describe.plain("pydantic.BaseModel.__init_subclass__")
def _model_subclass(m: Machine, args: Args) -> Value:
    for cls in args.get(0):
        if isinstance(cls, Class):
            definitions.make_record(cls)
            cls.converts = partial(_with_records, m, cls)
            validator = m.obj("pydantic-validator")
            validator.default = (cls,)
            for name in ("model_validate", "parse_obj"):
                cls.fields.setdefault(name, (validator,))
    return NONE


@describe.plain("pydantic.Field")
def _field(m: Machine, args: Args) -> Value:
    field = m.obj("field", args.site)
    field.args = args.replacing([], {"default": args.get(0)} | args.keywords)
    return (field,)


@registry.method("pydantic-validator", "__call__")
def _validate(world: World, validator: Obj, name: str, args: Args) -> Value:
    given = args.get(0, "obj")
    return _records(world.m, validator.default, given, args.site) if objects(given, "dict") else ()


@registry.method("pydantic.BaseModel", "model_dump dict")
def _dump(world: World, model: Obj, name: str, args: Args) -> Value:
    return () if args.keywords else records.as_dict(world.m, args.replacing([(model,)]))


@describe.plain("dacite.from_dict")
def _from_dict(m: Machine, args: Args) -> Value:
    given = args.get(1, "data")
    return _records(m, args.get(0, "data_class"), given, args.site) if objects(given, "dict") else ()


def _records(m: Machine, types: Value, given: Value, site: Site) -> Value:
    """The value, with a record in place of each dict."""
    candidates = [it for it in types if isinstance(it, Class) and it.all_record_fields()]
    dicts = objects(given, "dict")
    if not candidates or not dicts or candidates[0].site.node in m.active:
        return given
    m.active.append(candidates[0].site.node)
    entries = (Args(site, [], config_values.entries(it)) for it in dicts)
    made = join(construction.instantiate(m, cls, _with_records(m, cls, args)) for args in entries for cls in candidates)
    m.active.pop()
    return made + tuple(atom for atom in given if atom not in dicts)


def _with_records(m: Machine, cls: Class, args: Args) -> Args:
    keywords = dict(args.keywords)
    for owner in cls.order:
        for field in owner.site.node.scope.statements if isinstance(owner.site.node, n.ClassDef) else ():
            if isinstance(field, n.Assign) and field.annotation and (name := dotted_name(field.targets[0])) in keywords:
                keywords[str(name)] = _converted(m, owner, field.annotation, keywords[str(name)], args.site)
    return args.replacing(args.positional, keywords)


def _needs_parsing(given: Value, kind: str | None) -> bool:
    """A model converts text, also that of a flag or a variable of the environment."""
    return any(type(it).__name__ not in (kind, "NoneType") for it in constants(given)) or bool(objects(given, "option"))


def _converted(m: Machine, owner: Class, annotation: n.Expr, given: Value, site: Site) -> Value:
    items = iteration.listed(m, given) if objects(given, "list") else None
    kind = dotted_name(annotation)
    if kind in ("int", "float", "bool") and _needs_parsing(given, kind):
        convert = external(f"builtins.{kind}")
        return m.unknown(kind="test") if kind == "bool" else calls.call(m, convert, Args(site, [given]))
    if items is None or not isinstance(annotation, n.Subscript):
        return _records(m, annotated.named_by(m, annotation, owner.frame), given, site)
    converted = [_converted(m, owner, annotation.index, item, site) for item in items]
    return (containers.sequence(m, "list", converted, site),)
