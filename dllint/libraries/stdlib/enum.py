"""`enum`. A member of a module's own class is kept as its value."""

from __future__ import annotations

from dllint.interpreter import iteration, strings
from dllint.interpreter.values import NONE, Args, Class, Obj, Value, const, constants, external, join, objects
from dllint.libraries import registry
from dllint.libraries.python_model import PythonModel
from dllint.simulation.world import World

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
            _make_members(world, cls)
        elif isinstance(cls, Class):
            for key, value in cls.fields.items():
                if any(made.name == "enum.auto" for made in objects(value)):
                    cls.fields[key] = const(str(key).lower())
            cls.fields.update((hook, _MODEL.get(world, hook)) for hook in ("__new__", "__class_getitem__"))
    return NONE


@registry.function("enum.Enum enum.IntEnum enum.StrEnum")
def _make_by_call(world: World, name: str, args: Args) -> Value:
    m, spelled = world.m, args.get(1, "names")
    cls = m.new(Class(strings.text_pattern(args.get(0, "value")), args.site, m.frame, [external(name)]))
    words = constants(join(iteration.listed(m, spelled) or [spelled]))
    names = [it for word in words for it in str(word).replace(",", " ").split()]
    if not names or {"module", "qualname"} & args.keywords.keys():
        return ()
    cls.fields.update((it, const(at)) for at, it in enumerate(names, 1))
    _make_members(world, cls)
    return (cls,)


def _make_members(world: World, cls: Class) -> None:
    """Workers cannot find such a class, so that it matters more than its values do."""
    for key, value in cls.fields.items():
        if str(key)[0] != "_" and (constants(value) or any(made.name == "enum.auto" for made in objects(value))):
            member = world.m.obj("instance", cls.site)
            member.cls, member.fields["value"], cls.fields[key] = cls, value, (member,)


@registry.attribute("str", "value")
def _value(world: World, member: Obj, name: str) -> Value:
    return const(member.name) if member.name and "*" not in member.name else ()
