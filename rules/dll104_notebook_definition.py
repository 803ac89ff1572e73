"""Workers are sent a class or function that lives only in a notebook."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from dllint.analysis.program import Program
from dllint.analysis.queries import pickling, startup
from dllint.codemods.startup.notebook import move_to_module
from dllint.project.hazard import Hazard, Hop
from dllint.registry import Ordering

REMEDY = "move the definitions to a .py file beside the notebook, and import them"
ORDERING = Ordering(named_by=("DLL2",))


def check(program: Program) -> Iterator[Hazard]:
    for loader, _ in program.working():
        definitions = startup.notebook_definitions(loader) if loader.pickling_methods else []
        if not definitions:
            continue
        file = definitions[0].site.file
        statements = dict.fromkeys(pickling.defining_statement(loader.run, found.site) for found in definitions)
        names = ", ".join(f"`{found.name}`" for found in definitions)
        hazard = loader.hazard(
            (loader.site if loader.site.file == file else definitions[0].site).span,
            f"this loader's workers cannot import {names} from a notebook",
            REMEDY,
            loader.pickling_methods,
            (*(Hop(found.name, found.site.span) for found in definitions), loader.hop),
            partial(move_to_module, program, file, [statement for statement in statements if statement]),
        )
        # Colab and Kaggle fork.
        yield replace(hazard, severity="note") if program.codebase.source(file).hosted else hazard
