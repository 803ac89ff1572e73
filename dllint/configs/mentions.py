"""What a config names in the project's code, read from its text alone. This decides which configs are worth a run."""

from __future__ import annotations

import posixpath
import re
from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from dllint.configs.files import ConfigFiles
from dllint.configs.limits import MAX_INCLUDED_FILES
from dllint.configs.vocabulary import Vocabulary
from dllint.project.span import Span

# A word that is not a key, outside comments.
_VALUE = re.compile(r"#.*|(?<![\w./-])([\w./-]+)(?![\w./-]|['\"]?(?::\s|[ \t]*=))")
_SWITCH = re.compile(r"""(?i)(?<!\w)(\w+)['"]?[:= ]{1,3}(true|false)\b""")
_WORKERS = re.compile(r"(?i)worker\w{0,20}\W{1,4}(0\b)?")
_KEY = re.compile(r"""^([ \t]{0,8})["\[]?(\w+)["\]]?[ \t]*[:=.\r\n]""", re.MULTILINE)
# A list, or a file for conda, Compose, Kubernetes, CI, MkDocs, accelerate, DeepSpeed, a sweep, pip, npm or OpenAPI.
_OTHER_KIND = re.compile(
    rb'\A(?:\s|#.*\n)*(?:- |\[\s*[\[{"\d])'
    rb"|^(?:dependencies|services|repos):\s*\n[ #-]|^(?:apiVersion|site_name|compute_environment|openapi):"
    rb"|^(?:distributed_type|deepspeed_config):|^ {0,4}\"zero_optimization\":"
    rb"|^program:.*\.py|^\[(?:metadata|flake8|build-system|project)\]"
    rb'|"(?:devDependencies|lockfileVersion)":',
    re.MULTILINE,
)
_IMPORT = re.compile(r"^[ \t]*from (\.*)([\w.]*config[\w.]*|(?<=\.)[\w.]+) import", re.MULTILINE)
_HEAD = 4096
_PATH_SUFFIXES = (".yaml", ".yml", ".json", ".toml", ".ini", ".cfg", ".gin", ".py")
_SOME_WORKERS, _NO_WORKERS = "workers=some", "workers=0"


class Mention(NamedTuple):
    word: str
    # The top-level key that it stands under.
    section: str
    is_for_loading: bool
    # The config turns workers off, so that naming something there shows nothing.
    without_workers: bool = False


class _Scanned(NamedTuple):
    mentions: frozenset[Mention]
    included: list[str]
    # Where each top-level key begins, and its name.
    starts: list[int]
    sections: list[str]


class Mentions:
    def __init__(self, files: ConfigFiles, vocabulary: Vocabulary) -> None:
        self._files, self._vocabulary = files, vocabulary
        self._scanned: dict[str, _Scanned] = {}

    def in_all(self, text: str, files: Iterable[str], near: str) -> frozenset[Mention]:
        """Those of a command line, of files, and of the files that these lead to."""
        line = self._scan(text, near)
        found, pending = set(line.mentions), [*line.included, *files]
        counts = {it.word for it in found} & {_SOME_WORKERS, _NO_WORKERS}
        for file in pending:
            scanned = self._of_file(file)
            found |= scanned.mentions
            counts |= {it.word for it in scanned.mentions} & {_SOME_WORKERS, _NO_WORKERS}
            pending += [it for it in scanned.included if it not in pending and len(pending) < MAX_INCLUDED_FILES]
        return frozenset([it._replace(without_workers=True) for it in found] if counts == {_NO_WORKERS} else found)

    def may_be_config(self, file: str) -> bool:
        """By its start alone. Lists of samples and the files of other tools are none."""
        return not self._files.holds(file) or not _OTHER_KIND.search(self._files.project.searchable(file)[:_HEAD])

    def included_by(self, file: str) -> list[str]:
        """The other configs that it names, as it would to inherit from them."""
        return self._of_file(file).included

    def section_at(self, span: Span) -> str:
        scanned = self._of_file(span.file)
        return scanned.sections[bisect_right(scanned.starts, span.start) - 1]

    def _of_file(self, file: str) -> _Scanned:
        if file not in self._scanned:
            text = self._files.project.searchable(file) if self._files.holds(file) else b""
            self._scanned[file] = self._scan(text.decode(errors="replace"), file)
        return self._scanned[file]

    def _scan(self, text: str, near: str) -> _Scanned:
        keys = list(_KEY.finditer(text))
        margin = min((len(key[1]) for key in keys), default=0)
        top = [key for key in keys if len(key[1]) == margin]
        starts = [0, *(key.start() for key in top)]
        # A `_target_` at the top belongs to the group that the file is in.
        sections = ["", *(posixpath.dirname(near) if key[2].startswith("_") else key[2] for key in top)]

        def section(found: re.Match[str]) -> str:
            return sections[bisect_right(starts, found.start()) - 1]

        vocabulary = self._vocabulary
        words = {(found[1], section(found)) for found in _VALUE.finditer(text) if found[1]}
        mentions = {Mention(word, at, vocabulary.is_for_loading(word)) for word, at in words if vocabulary.knows(word)}
        switches = (found for found in _SWITCH.finditer(text) if vocabulary.is_tested(found[1]))
        mentions.update(Mention(f"{it[1]}={it[2]}".lower(), section(it), False) for it in switches)
        mentions.update(Mention(_NO_WORKERS if zero else _SOME_WORKERS, "", False) for zero in _WORKERS.findall(text))
        named = {it for it, _ in words if it.endswith(_PATH_SUFFIXES)}
        if near.endswith(".py"):
            named.update(_path_of_module(*imported) for imported in _IMPORT.findall(text))
        paths = (self._files.find(word, near) for word in sorted(named))
        return _Scanned(frozenset(mentions), [path for path in paths if path and path != near], starts, sections)


def _path_of_module(dots: str, name: str) -> str:
    return "../" * max(len(dots) - 1, 0) + name.replace(".", "/") + ".py"
