"""`enum`. A member of a module's own class is kept as its value."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from dllint.interpreter import iteration, strings
from dllint.interpreter.values import NONE, Args, Class, Obj, Value, const, constants, external, objects
from dllint.libraries import registry
from dllint.libraries.python_model import PythonModel
from dllint.simulation.world import World
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name

_MODEL = PythonModel(
    "enum",
    """
    def __new__(cls, value):
        return value

    def __class_getitem__(cls, name):
        return getattr(cls, name)
    """,
)


@registry.function("enum.Enum.__init_subclass__ enum.IntEnum.__init_subclass__ enum.StrEnum.__init_subclass__")
def _make_enum(world: World, name: str, args: Args) -> Value:
    for cls in args.get(0):
        if isinstance(cls, Class) and (cls.frame.function or cls.path.guarded):
            plain = (key for key, value in cls.fields.items() if constants(value) or _is_automatic(value))
            _make_members(world, cls, [key for key in plain if str(key)[0] != "_"])
        elif isinstance(cls, Class):
            for key, value in cls.fields.items():
                if _is_automatic(value):
                    cls.fields[key] = const(str(key).lower())
            cls.fields.update((hook, _MODEL.get(world, hook)) for hook in ("__new__", "__class_getitem__"))
    return NONE


@registry.function("enum.Enum enum.IntEnum enum.StrEnum")
def _make_by_call(world: World, name: str, args: Args) -> Value:
    """One that workers can find is left unknown."""
    m, title = world.m, strings.text_pattern(args.get(0, "value"))
    targets = m.statement.targets if isinstance(m.statement, n.Assign) else ()
    is_found = title in map(dotted_name, targets) and not (m.frame.function or m.path.guarded)
    members = iteration.words(m, args.get(1, "names"))
    if is_found or not members or {"module", "qualname"} & args.keywords.keys():
        return ()
    cls = m.new(Class(title, args.site, m.frame, [external(name)]))
    cls.fields.update(dict.fromkeys(members, m.unknown(kind="number")))
    _make_members(world, cls, members)
    return (cls,)


def _make_members(world: World, cls: Class, keys: Iterable[Hashable]) -> None:
    """Workers cannot find such a class, so that it matters more than its values do."""
    for key in keys:
        member = world.m.obj("instance", cls.site)
        member.cls, member.fields["value"], cls.fields[key] = cls, cls.fields[key], (member,)


def _is_automatic(value: Value) -> bool:
    return any(made.name == "enum.auto" for made in objects(value))


@registry.attribute("str", "value")
def _value(world: World, member: Obj, name: str) -> Value:
    return const(member.name) if member.name and "*" not in member.name else ()
