"""Classes whose constructors are made from their annotations: dataclasses, attrs and named tuples."""

from __future__ import annotations

from dllint.interpreter import calls, containers, definitions
from dllint.interpreter.bounds import CONFIG_DEPTH
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import NONE, Args, Atom, Class, Function, Obj, Value, objects
from dllint.libraries import describe, registry
from dllint.libraries.python_model import PythonModel
from dllint.simulation.world import World

_MODEL = PythonModel(
    "typing",
    """
    def __new__(cls, *given, **items):
        return dict(*given, **items)
    """,
)


def _make_record(world: World, subject: Function | Class, options: Args) -> None:
    if isinstance(subject, Class):
        definitions.make_record(subject)


describe.decorator("dataclasses.dataclass attr.s attr.define attrs.define pydantic.dataclasses.dataclass", _make_record)
describe.plain("typing.cast")(lambda m, args: args.get(1))


@describe.plain("dataclasses.field attr.field attrs.field attr.ib")
def _field(m: Machine, args: Args) -> Value:
    field = m.obj("field", args.site)
    field.args = args
    return (field,)


@describe.plain("dataclasses.replace")
def _replace(m: Machine, args: Args) -> Value:
    records = [found for found in objects(args.get(0), "instance") if found.cls]
    copies = [containers.copy_of(m, record, args.site) for record in records if not args.more_keywords]
    for copy in copies:
        for name, value in args.keywords.items():
            m.write(copy, name, value)
        if copy.cls and copy.cls.find("__post_init__"):
            calls.call_method(m, (copy,), "__post_init__", Args(args.site))
    return tuple(copies) if len(copies) == len(args.get(0)) else ()


@registry.method("instance", "_replace")
def _replace_in_tuple(world: World, record: Obj, name: str, args: Args) -> Value:
    return _replace(world.m, args.replacing([(record,)])) if record.cls and record.cls.is_tuple else ()


@registry.function("typing.TypedDict.__init_subclass__ typing_extensions.TypedDict.__init_subclass__")
def _typed_dict(world: World, name: str, args: Args) -> Value:
    """Calling one gives a plain dict."""
    for cls in args.get(0):
        if isinstance(cls, Class):
            cls.fields["__new__"] = _MODEL.get(world, "__new__")
    return NONE


@describe.plain("dataclasses.asdict")
def as_dict(m: Machine, args: Args) -> Value:
    def convert(atom: Atom, depth: int) -> Atom:
        if not isinstance(atom, Obj) or atom.cls is None or not atom.cls.all_record_fields() or depth > CONFIG_DEPTH:
            return atom
        made = m.obj("dict", args.site)
        for name in filter(atom.fields.__contains__, atom.cls.all_record_fields()):
            made.fields[name] = tuple(convert(inner, depth + 1) for inner in atom.fields[name])
        return made

    converted = tuple(convert(atom, 0) for atom in args.get(0))
    return converted if len(objects(converted, "dict")) == len(converted) else ()


@registry.function("typing.NamedTuple.__init_subclass__")
def _record_subclass(world: World, name: str, args: Args) -> Value:
    for cls in args.get(0):
        if isinstance(cls, Class):
            definitions.make_record(cls)
            cls.is_tuple = True
    return NONE
