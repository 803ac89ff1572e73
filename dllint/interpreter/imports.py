"""Which file an import names."""

from __future__ import annotations

import posixpath
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from dllint.interpreter.search_path import added_folders
from dllint.interpreter.values import Site
from dllint.syntax import nodes as n
from dllint.syntax.codebase import Codebase
from dllint.syntax.limits import Refusal
from dllint.syntax.mask import mask
from dllint.syntax.walk import is_main_test

if TYPE_CHECKING:
    from dllint.interpreter.top_level import Plan

_IMPORT = re.compile(
    rb"(?:from[ \t]+(\.*)[ \t]*([\w.]*)[ \t]+)?import\b[ \t]*(\([^)]*\)|(?:[\w., \t*]|\\\r?\n)+)",
)
_COMMENT = re.compile(rb"#[^\r\n]*")
_SUBCLASS_HOOKS = (
    ("__init_subclass__", ""),
    ("__subclasses__", ""),
    ("metaclass", r"metaclass\s*=\s*(?!\s|[\w.]*ABCMeta)"),
)
_QUOTE = re.compile(rb"""["']""")


class ImportLine(NamedTuple):
    """`from module import name as alias`. `name` is empty in `import module`."""

    module: str
    level: int
    name: str
    alias: str


class Imports:
    """A place is a module's file, or the folder of a package that has no `__init__.py`."""

    def __init__(self, codebase: Codebase) -> None:
        project = self._project = codebase.project
        self._codebase = codebase
        self._has_subclass_hooks: bool | None = None
        self.plans: dict[n.Module, Plan] = {}
        # By file, the places that runs have met. They share them, to save memory.
        self.sites: dict[str, dict[n.Node, Site]] = {}
        self._files = frozenset(project.files)
        self._folders = {folder for file in project.files for folder in folders_above(file)}
        self._named: dict[str, list[str]] = {}
        for path in sorted({*self._folders, *(file[:-3] for file in self._files if file.endswith(".py"))}):
            self._named.setdefault(posixpath.basename(path), []).append(path)
        self._resolved: dict[tuple[str, str, int], str | None] = {}
        self._matched: dict[tuple[str, str, int], list[str]] = {}
        self._lines: dict[str, list[ImportLine]] = {}
        # By importer, for those that have been asked about.
        self.search_paths: dict[str, list[str]] = {}
        self._imported: dict[str, list[str]] = {}

    def forget(self, files: Collection[str]) -> None:
        """Drop what was read from files whose text has changed."""
        self.search_paths, self._imported, self._resolved, self.plans = {}, {}, {}, {}
        self._matched, self._has_subclass_hooks = {}, None
        for file in files:
            self._lines.pop(file, None)
            self.sites.pop(file, None)

    def resolve(self, importer: str, module: str, level: int = 0) -> str | None:
        """The place of a module as one file sees it, or None where it is not in the project."""
        key = (importer, module, level)
        if key not in self._resolved:
            self._resolved[key] = self._resolve(importer, module, level)
        return self._resolved[key]

    def submodule(self, place: str, name: str) -> str | None:
        if name not in self._named:
            return None
        if place.endswith("__init__.py"):
            return self._place(posixpath.join(posixpath.dirname(place), name))
        return None if place in self._files else self._place(posixpath.join(place, name))

    def matching(self, importer: str, pattern: str, level: int = 0) -> list[str]:
        """The places of the modules that a dotted name with `*` in it may mean. Its package must be known."""
        key = (importer, pattern, level)
        if key not in self._matched:
            self._matched[key] = self._matching(importer, pattern, level)
        return self._matched[key]

    def _matching(self, importer: str, pattern: str, level: int) -> list[str]:
        package = pattern.partition("*")[0].rpartition(".")[0]
        place = self.resolve(importer, package, level) if package or level else None
        if place is None or (place in self._files and not place.endswith("__init__.py")):
            return []
        first, _, rest = pattern[len(package) :].lstrip(".").partition(".")
        names = (name for name in sorted(self._named) if fnmatchcase(name, first) and name[:2] != "__")
        dotted = (".".join(filter(None, (package, name, rest))) for name in names if self.submodule(place, name))
        found = (
            self.matching(importer, it, level) if "*" in it else [self.resolve(importer, it, level)] for it in dotted
        )
        return [place for places in found for place in places if place in self._files]

    def is_file(self, place: str) -> bool:
        return place in self._files

    def is_package_of(self, package: str, place: str) -> bool:
        """Whether importing the place runs this `__init__.py`, as it does if every folder between them has one."""
        folder, top = posixpath.dirname(place), posixpath.dirname(package)
        while folder != top and f"{folder}/__init__.py" in self._files:
            folder = posixpath.dirname(folder)
        return package in self._files and folder == top

    def has_subclass_hooks(self) -> bool:
        """Whether merely defining a subclass may have an effect that the project relies on."""
        if self._has_subclass_hooks is None:
            self._has_subclass_hooks = any(self._project.files_holding(*search) for search in _SUBCLASS_HOOKS)
        return self._has_subclass_hooks

    def module_name(self, file: str) -> str:
        """The dotted name of a file, counted from the top of its package."""
        parts = file.rpartition(".")[0].split("/")
        top = len(parts) - 1
        while top and "/".join([*parts[:top], "__init__.py"]) in self._files:
            top -= 1
        return ".".join(parts[top:]).removesuffix(".__init__")

    def lines(self, file: str) -> list[ImportLine]:
        """Every import in the file, at any depth. They are found without parsing, since most files need none."""
        if file not in self._lines:
            self._lines[file] = _scan(self._project.searchable(file))
        return self._lines[file]

    def imported_by(self, file: str) -> list[str]:
        """The project's files that this file's imports run directly, the packages on the way included."""
        if file not in self._imported:
            found: dict[str | None, None] = {}
            for line in self.lines(file):
                parts = line.module.split(".")
                for count in range(1, len(parts) + 1):
                    found[place := self.resolve(file, ".".join(parts[:count]), line.level)] = None
                if place is not None and line.name:
                    found[self.submodule(place, line.name)] = None
            self._imported[file] = [place for place in found if place in self._files and place != file]
        return self._imported[file]

    def closure(self, file: str) -> set[str]:
        """The file and all that it imports, directly or not."""
        seen, pending = {file}, [file]
        while pending:
            fresh = [other for other in self.imported_by(pending.pop()) if other not in seen]
            seen.update(fresh)
            pending += fresh
        return seen

    def _resolve(self, importer: str, module: str, level: int) -> str | None:
        path = module.replace(".", "/")
        if level:
            above = folders_above(importer)
            return self._place(posixpath.join(above[level - 1], path).rstrip("/")) if level <= len(above) else None
        top = module.partition(".")[0]
        if top not in self._named:
            return None
        roots = [*self.search_path(importer), *(() if top in sys.stdlib_module_names else folders_above(importer))]
        places = [self._place(posixpath.join(root, path)) for root in roots]
        # A file that imports its own name means a library's, but a top package's `__init__.py` means itself.
        means_itself = "." in module or (self.module_name(importer) == top and importer.endswith("__init__.py"))
        means_itself = means_itself or (importer in places and top == self.own_name_as_script(importer))
        itself = None if means_itself else importer
        places = [place for place in places if place is not None and place != itself]
        if files := [place for place in places if place in self._files]:
            return files[0]
        if top in sys.stdlib_module_names:
            return None
        # Python takes a folder without `__init__.py` only where nothing else on the path has the name.
        return self._only_candidate(importer, top, path, only_installed=bool(places)) or next(iter(places), None)

    def own_name_as_script(self, file: str) -> str:
        """The name under which a script imports its own definitions again. Empty where it does not."""
        name = posixpath.basename(file).removesuffix(".py")
        wanted = {line.name for line in self.lines(file) if line.module == name and not line.level}
        module = self._codebase.module(file) if wanted else None
        statements = module.scope.statements if module else ()
        is_script = any(isinstance(it, n.If) and is_main_test(it.branches[0].test) for it in statements)
        own = {it.name.id for it in statements if isinstance(it, n.ClassDef | n.FunctionDef)}
        return name if is_script and wanted <= own else ""

    def search_path(self, importer: str) -> list[str]:
        if importer not in self.search_paths:
            above = folders_above(importer)
            # A package's own folder is on the path only when one of its files is run as a script.
            outside = [folder for folder in above if posixpath.join(folder, "__init__.py") not in self._files]
            own, anyones = self._project.settings_for(importer).source_roots, self._project.settings.source_roots
            roots = [*own, *outside, *self._added_to_path(importer, above)]
            self.search_paths[importer] = [*roots, *(posixpath.join(top, "src") for top in outside), "", *anyones]
        return self.search_paths[importer]

    def _added_to_path(self, importer: str, above: list[str]) -> Iterator[str]:
        """Folders that the file puts on `sys.path`, itself or by importing a neighbour such as `_init_paths`."""
        neighbours = (posixpath.join(above[0], f"{line.module}.py") for line in self.lines(importer))
        for file in (importer, *filter(self.is_file, neighbours)):
            if self._project.holds(file, "sys.path") and (module := self._codebase.module(file)):
                for relative in added_folders(module):
                    for folder in above:
                        if (added := posixpath.normpath(posixpath.join(folder, relative))) in self._folders:
                            yield added

    def _only_candidate(self, importer: str, top: str, path: str, *, only_installed: bool) -> str | None:
        """A dotted module under a folder that something else puts on the path, such as `lib/`, where only one fits."""
        roots = [posixpath.dirname(found) for found in self._named[top]]
        roots = [root for root in roots if posixpath.join(root, "__init__.py") not in self._files or root == "lib"]
        places = [place for root in roots if (place := self._place(posixpath.join(root, path))) in self._files]
        is_telling = ("/" in path and not only_installed) or not self._project.listing.package_roots.isdisjoint(roots)
        return places[0] if len(places) == 1 and is_telling and places[0] != importer else None

    def _place(self, path: str) -> str | None:
        for file in (posixpath.join(path, "__init__.py"), f"{path}.py"):
            if file in self._files:
                return file
        return path if path in self._folders else None


def folders_above(file: str) -> list[str]:
    """From the file's own folder up to the root, which is ""."""
    parts = file.split("/")
    return ["/".join(parts[:count]) for count in range(len(parts) - 1, -1, -1)]


def _scan(text: bytes, is_masked: bool = False) -> list[ImportLine]:
    found: list[ImportLine] = []
    at = text.find(b"import")
    while at >= 0:
        before = text[at - 300 if at > 300 else 0 : at].rpartition(b"\n")[2]
        match = _IMPORT.match(text, at - _length_of_start(before))
        if match:
            may_be_quoted = (text.count(b'"""', 0, at) | text.count(b"'''", 0, at)) & 1 or _QUOTE.search(before)
            if not is_masked and (may_be_quoted or b"#" in before):
                with suppress(Refusal):
                    return _scan(mask(text.decode(errors="replace")).encode(), is_masked=True)
            found += _entries(match[0])
        at = text.find(b"import", max(match.end(), at + 6) if match else at + 6)
    return found


@lru_cache(maxsize=1 << 14)
def _length_of_start(before: bytes) -> int:
    """Of the statement that goes on after these bytes of its line."""
    statement = before.rpartition(b"\r")[2].rpartition(b";")[2].rpartition(b":")[2]
    return len(statement.lstrip(b" \t\f\xef\xbb\xbf"))


@lru_cache(maxsize=1 << 14)
def _entries(statement: bytes) -> list[ImportLine]:
    """Kept, since the files of a project repeat each other's imports."""
    match = _IMPORT.match(statement)
    assert match is not None
    (dots, module, names), found = match.groups(), []
    for entry in _COMMENT.sub(b"", names).strip(b"()").replace(b"\\", b" ").split(b","):
        if words := entry.decode("ascii", "replace").split():
            alias = words[2] if len(words) == 3 else ""
            if module is None:
                found.append(ImportLine(words[0], 0, "", alias))
            else:
                found.append(ImportLine(module.decode(), len(dots), words[0], alias))
    return found
