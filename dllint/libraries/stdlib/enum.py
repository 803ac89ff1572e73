"""`enum`. A member is kept as its value."""

from __future__ import annotations

from dllint.interpreter.values import NONE, Args, Class, Obj, Value, const, objects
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
        if isinstance(cls, Class):
            for key, value in cls.fields.items():
                if any(made.name == "enum.auto" for made in objects(value)):
                    cls.fields[key] = const(str(key).lower())
            cls.fields.update((hook, _MODEL.get(world, hook)) for hook in ("__new__", "__class_getitem__"))
    return NONE


@registry.attribute("str", "value")
def _value(world: World, member: Obj, name: str) -> Value:
    return const(member.name) if member.name and "*" not in member.name else ()
