"""A file that the analysis needs cannot be read."""

from collections.abc import Iterator

from dllint.analysis.program import Program
from dllint.configs.containers.compose import unreadable_compose_files
from dllint.project.hazard import Hazard
from dllint.project.source import UnreadableFile
from dllint.project.span import Span
from dllint.registry import Ordering

REMEDY = "repair the file, or leave it out with the `exclude` setting"
CELL_REMEDY = "repair or delete the cell; the rest of the notebook was checked"
ORDERING = Ordering(hidden_by=())


def check(program: Program) -> Iterator[Hazard]:
    for file in sorted(program.needed):
        if error := program.codebase.unreadable.get(file):
            yield _not_checked(file, error)
        elif file.endswith(".ipynb"):
            for offset, cause in program.codebase.source(file).skipped_cells:
                yield Hazard(Span(file, offset, offset), f"this cell was not checked: {cause}", "warning", CELL_REMEDY)
    if any(program.working()):
        yield from (_not_checked(error.file, error) for error in unreadable_compose_files(program.catalogue.files))


def _not_checked(file: str, error: UnreadableFile) -> Hazard:
    return Hazard(
        Span(file, error.offset, error.offset), f"this file was not checked: {error.cause}", "warning", REMEDY
    )
