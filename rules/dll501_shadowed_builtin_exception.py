"""An exception class hides a builtin one, or poses as one."""

from collections.abc import Iterator
from functools import partial

from dllint.analysis.program import Program
from dllint.analysis.queries import exceptions
from dllint.codemods.exceptions.repairs import remove_disguise, rename_exception
from dllint.project.hazard import Hazard
from dllint.syntax import nodes as n


def check(program: Program) -> Iterator[Hazard]:
    for site, loader, route in exceptions.shadowing_classes(program):
        assert isinstance(site.node, n.ClassDef)
        yield loader.hazard(
            site.span,
            f"this class hides the builtin `{site.node.name.id}`, so a handler for one of them misses the other",
            "give it a name of its own, and derive it from the builtin",
            loader.start_methods,
            route,
            partial(rename_exception, program, site.file, site.node),
        )
    for found in exceptions.escaping(program):
        if sites := exceptions.disguises(found.cls):
            statements = [site.node for site in sites if site.file == sites[0].file and isinstance(site.node, n.Stmt)]
            yield found.loader.hazard(
                sites[0].span,
                f"this disguises `{found.cls.name}`, so a worker that raises it cannot pickle it and the loader hangs",
                "leave `__qualname__` and `__module__` as they are",
                found.loader.start_methods,
                found.route,
                partial(remove_disguise, program, sites[0].file, statements),
            )
