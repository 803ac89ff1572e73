"""`pkg_resources`. Only the end of a resource's path is known, since a package may be installed anywhere."""

from __future__ import annotations

from dllint.interpreter import strings
from dllint.libraries import registry

registry.function("pkg_resources.resource_filename")(
    lambda world, name, args: strings.concatenate(world.m, [world.m.unknown(), args.get(1, "resource_name")], "/")
)
