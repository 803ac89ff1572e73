"""What a study of one entry rests on, as questions about the project and the digests of their answers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from dllint.configs.catalogue import Catalogue
from dllint.interpreter.imports import Imports
from dllint.syntax.codebase import Codebase
from dllint.syntax.deferred import digest
from dllint.syntax.summary import Summary

# The name of a question in `_ANSWERS`, and its arguments.
Question = tuple[Any, ...]
Answers = dict[Question, str]


class CodeRead(NamedTuple):
    """One version of a Python file, and the numbers of the functions in it whose bodies were looked at."""

    summary: Summary
    bodies: list[int]

    @staticmethod
    def since_watching(summary: Summary) -> CodeRead:
        return CodeRead(summary, sorted(map(summary.sections.number_of, summary.parts.read)))

    def answers(self) -> Answers:
        """The outline comes first, since the numbers mean nothing in a file that has another."""
        file, sections = self.summary.module.file, self.summary.sections
        bodies = {("body", file, number): sections.body_digest(number) for number in self.bodies}
        return {("outline", file): sections.outline_digest, **bodies}


class Inputs:
    """One state of a project. `leading` has, by file, the names of the definitions that lead to a loader."""

    def __init__(
        self, codebase: Codebase, imports: Imports, catalogue: Catalogue, leading: Mapping[str, frozenset[str]]
    ) -> None:
        self.codebase, self.project = codebase, codebase.project
        self.imports, self.catalogue, self.leading = imports, catalogue, leading
        self._known: Answers = {}

    def agree_with(self, earlier: Answers) -> bool:
        """Asking again also tells the cache of results what to watch, as the study itself would have."""
        return all(self.answer(question) == answer for question, answer in earlier.items())

    def answer(self, question: Question) -> str:
        if question not in self._known:
            found = _ANSWERS[question[0]](self, *question[1:])
            self._known[question] = found if isinstance(found, str) else digest(ascii(found))
        return self._known[question]

    def shared_answers(self, *, with_configs: bool) -> Answers:
        """All that any study has asked so far. These answers are remembered, so a later study's use leaves no trace."""
        return {question: self.answer(question) for question in self._shared_questions(with_configs)}

    def _shared_questions(self, with_configs: bool) -> Iterator[Question]:
        yield ("layout",)
        yield from [("search path", file) for file in self.imports.search_paths]
        if not with_configs:
            return
        project, catalogue = self.project, self.catalogue
        yield ("configs",)
        yield from [("text", file) for file in (*catalogue.python_configs, *project.other_files_read())]
        yield from [("size", path) for path in project.sizes_seen]
        yield from [("search", *search) for search in catalogue.searches]
        if catalogue.vocabulary.is_used:
            yield ("vocabulary",)


def _layout(inputs: Inputs) -> object:
    project, listing = inputs.project, inputs.project.listing
    leading = [(file, sorted(names)) for file, names in inputs.leading.items()]
    unordered = (
        project.folder_settings.items(),
        listing.excluded,
        listing.links.items(),
        listing.package_roots,
        leading,
    )
    return project.files, inputs.imports.has_subclass_hooks(), [sorted(items) for items in unordered]


def _configs(inputs: Inputs) -> object:
    return inputs.project.config_files, inputs.catalogue.python_configs, sorted(inputs.catalogue.folders_with_code)


_ANSWERS: dict[str, Callable[..., object]] = {
    "outline": lambda inputs, file: (summary := inputs.codebase.summary(file)) and summary.sections.outline_digest,
    "body": lambda inputs, file, number: inputs.codebase.summary(file).sections.body_digest(number),
    "text": lambda inputs, file: inputs.project.digest(file),
    "size": lambda inputs, path: inputs.project.data_size(path),
    "search path": lambda inputs, file: (inputs.imports.search_path(file), inputs.imports.own_name_as_script(file)),
    "search": lambda inputs, word, pattern: inputs.catalogue.search_code(word, pattern),
    "vocabulary": lambda inputs: inputs.catalogue.vocabulary.everything(),
    "layout": _layout,
    "configs": _configs,
}
