"""Classes whose constructors are made from their annotations: dataclasses, attrs, pydantic and named tuples."""

from __future__ import annotations

from dllint.interpreter import (
    definitions,
)
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import (
    NONE,
    Args,
    Class,
    Function,
    Value,
)
from dllint.libraries import describe, registry
from dllint.simulation.world import World


def _make_record(world: World, subject: Function | Class, options: Args) -> None:
    if isinstance(subject, Class):
        definitions.make_record(subject)


describe.decorator("dataclasses.dataclass attr.s attr.define attrs.define pydantic.dataclasses.dataclass", _make_record)
describe.plain("typing.cast")(lambda m, args: args.get(1))


@describe.plain("dataclasses.field")
def _field(m: Machine, args: Args) -> Value:
    field = m.obj("field", args.site)
    field.args = args
    return (field,)


@registry.function("typing.NamedTuple.__init_subclass__ pydantic.BaseModel.__init_subclass__")
def _record_subclass(world: World, name: str, args: Args) -> Value:
    for cls in args.get(0):
        if isinstance(cls, Class):
            definitions.make_record(cls)
            cls.is_tuple = name.startswith("typing.")
    return NONE
