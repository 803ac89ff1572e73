"""The files of one project."""

from __future__ import annotations

import copy
import hashlib
import os
import re
import stat
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from dllint.project.decoding import decode, encode
from dllint.project.discovery import Listing, discover
from dllint.project.disk import read_regular, reason
from dllint.project.file_kinds import PYTHON_SUFFIXES, is_config_file
from dllint.project.hazard import Edit
from dllint.project.patterns import Glob, posix
from dllint.project.settings import TEST_PATHS, Settings
from dllint.project.source import Source, UnreadableFile

MAX_FILE_BYTES = 256 << 20

# Text stands for a file that an editor has already decoded.
Content = bytes | str


@lru_cache(maxsize=4096)
def _holds(text: bytes, word: str) -> bool:
    return word.encode(errors="replace") in text


class Project:
    """Files are named by POSIX paths from `root`. Each is read once, so a run sees one version of it.

    An overlay stands in for the file on disk: standard input, an editor's buffer, or a fix in progress.
    """

    def __init__(
        self,
        root: Path,
        settings: Settings,
        listing: Listing | None = None,
        folder_settings: Mapping[str, Settings] | None = None,
    ) -> None:
        self.root = root
        # The root's, with the source roots, loader factories and dataset bases of every folder.
        self.settings = settings
        self.folder_settings = folder_settings or {"": settings}
        self.listing = listing or discover(root, settings.exclude)
        # Python files and notebooks.
        self.files = self.listing.files
        # Config files, launch scripts, and container and build files. They are read only when asked for.
        self.config_files = self.listing.config_files
        self.overlays: dict[str, Content] = {}
        # What was asked about other paths, since the answers shape findings as the files' texts do.
        self.sizes_seen: dict[str, int | None] = {}
        self.paths_seen: dict[str, bool] = {}
        self._holders: dict[tuple[str, str], list[str]] = {}
        self._hashes: dict[str, str] = {}
        self._tests: dict[str, bool] = {}
        self._disk: dict[str, bytes | OSError] = {}
        self._sources: dict[str, Source] = {}
        self._searchable: dict[str, bytes] = {}

    def is_python(self, file: str) -> bool:
        """Whether it is Python code or a notebook. A script that was named may have no suffix."""
        return file.endswith(PYTHON_SUFFIXES) or (not is_config_file(file) and file in self.files)

    def settings_for(self, file: str) -> Settings:
        """The settings that apply in the file's folder."""
        folder = file.rpartition("/")[0]
        while folder not in self.folder_settings:
            folder = folder.rpartition("/")[0]
        return self.folder_settings[folder]

    def is_excluded(self, file: str) -> bool:
        """Excluded files are among `files`, so that imports lead through them, but are never reported or edited."""
        return file in self.listing.excluded

    def would_be_excluded(self, file: str) -> bool:
        """The same for any path, such as that of a file which a fix would create."""
        return any(glob.matches(file, posix(self.root)) for glob in self.settings_for(file).exclude)

    def is_test(self, file: str) -> bool:
        """Tests are checked, but are no evidence of how the project's code is used."""
        if file not in self._tests:
            patterns = self.settings_for(file).test_paths
            patterns = tuple(Glob.parse(text, self.root) for text in TEST_PATHS) if patterns is None else patterns
            self._tests[file] = any(glob.matches(file, posix(self.root)) for glob in patterns)
        return self._tests[file]

    def real_name(self, file: str) -> str:
        """The file that a symbolic link within the project leads to, or else the file itself."""
        return self.listing.links.get(file, file)

    def exists(self, file: str) -> bool:
        """Whether anything has this path, be it ignored, excluded or not Python."""
        if file in self.overlays:
            return True
        if file not in self.paths_seen:
            self.paths_seen[file] = os.path.lexists(os.path.join(self.root, file))
        return self.paths_seen[file]

    def data_size(self, path: str) -> int | None:
        """The size in bytes of a data file that the code names, from the root, or None where there is none."""
        if path not in self.sizes_seen:
            try:
                status = os.stat(os.path.join(self.root, path))
                self.sizes_seen[path] = status.st_size if stat.S_ISREG(status.st_mode) else None
            except (OSError, ValueError):
                self.sizes_seen[path] = None
        return self.sizes_seen[path]

    def on_disk(self, file: str) -> bytes | OSError:
        file = self.real_name(file)
        if file not in self._disk:
            try:
                self._disk[file] = read_regular(os.path.join(self.root, file), MAX_FILE_BYTES)
            except OSError as error:
                self._disk[file] = error.with_traceback(None)
            except ValueError:
                self._disk[file] = OSError("it is not a valid path")
        return self._disk[file]

    def content(self, file: str) -> Content | OSError:
        overlay = self.overlays.get(self.real_name(file))
        return self.on_disk(file) if overlay is None else overlay

    def holds(self, file: str, word: str) -> bool:
        """Whether the word stands anywhere in the file."""
        return _holds(self.searchable(file), word)

    def files_holding(self, word: str, pattern: str = "") -> list[str]:
        """The files that hold the word, and have a match for the pattern."""
        if (word, pattern) not in self._holders:
            wanted, search = word.encode(errors="replace"), re.compile(pattern.encode(), re.MULTILINE).search
            texts = ((file, self.searchable(file)) for file in self.files)
            self._holders[word, pattern] = [file for file, text in texts if wanted in text and search(text)]
        return self._holders[word, pattern]

    def searchable(self, file: str) -> bytes:
        """The file's code as bytes to search for ASCII names, without decoding it. Empty where it cannot be read."""
        try:
            return self._searchable[file]
        except KeyError:
            found = self._searchable[file] = self._code(file)
            return found

    def source(self, file: str) -> Source:
        """Raises UnreadableFile."""
        if file not in self._sources:
            content = self.content(file)
            if isinstance(content, OSError):
                raise UnreadableFile(file, reason(content))
            if file.endswith(".ipynb"):
                from dllint.project.notebook import read_notebook

                self._sources[file] = read_notebook(file, content)
            elif isinstance(content, str):
                self._sources[file] = Source(file, content.removeprefix("\ufeff"))
            else:
                self._sources[file] = Source(file, decode(file, content, is_python=self.is_python(file)))
        return self._sources[file]

    def edited(self, file: str, edits: Sequence[Edit]) -> Content:
        """The file's content after edits that do not overlap. Raises CannotFix where it cannot be saved so."""
        content = self.content(file)
        if isinstance(content, OSError):
            return "".join(edit.text for edit in edits).encode()
        source = self.source(file)
        if source.is_notebook:
            from dllint.project.notebook import edit_notebook

            return edit_notebook(content, source, edits)
        pieces, at = [], 0
        for span, text in sorted(edits, key=lambda edit: edit.span[1:]):
            pieces += [source.text[at : span.start], text]
            at = span.end
        text = "".join([*pieces, source.text[at:]])
        return text if isinstance(content, str) else encode(text, content, is_python=self.is_python(file))

    def with_overlays(self, overlays: Mapping[str, Content]) -> Project:
        """A second project that differs in these files, which may be new."""
        other = copy.copy(self)
        other.overlays, other._sources = dict(self.overlays), dict(self._sources)
        other._searchable, other._hashes, other._holders = dict(self._searchable), {}, {}
        added = {file for file in overlays if file not in self.listing.links.values()}
        other.files = sorted({*self.files, *filter(self.is_python, added)})
        if added_configs := set(filter(is_config_file, added)):
            other.config_files = sorted({*self.config_files, *added_configs})
        for file, content in overlays.items():
            other.set_overlay(file, content)
        return other

    def set_overlay(self, file: str, content: Content | None) -> None:
        """None goes back to the file on disk, which is read again."""
        if content is None:
            self.overlays.pop(self.real_name(file), None)
            self._disk.pop(self.real_name(file), None)
        else:
            self.overlays[self.real_name(file)] = content
        self._holders.clear()
        for name in self.names_of(file):
            self._hashes.pop(name, None)
            self._sources.pop(name, None)
            self._searchable.pop(name, None)

    def names_of(self, file: str) -> list[str]:
        """The file and the symbolic links to it."""
        real = self.real_name(file)
        return [real, *(link for link, target in self.listing.links.items() if target == real)]

    def other_files_read(self) -> list[str]:
        """Besides `files`, each path whose content was asked for, whether or not it exists."""
        return sorted({*self._disk, *self.overlays}.difference(self.files))

    def digest(self, file: str) -> str:
        if file not in self._hashes:
            content = self.content(file)
            data = content if isinstance(content, bytes) else ascii(content).encode()
            self._hashes[file] = type(content).__name__[0] + hashlib.sha256(data).hexdigest()[:32]
        return self._hashes[file]

    def _code(self, file: str) -> bytes:
        content = self.content(file)
        if isinstance(content, OSError):
            return b""
        if file.endswith(".ipynb"):
            # A damaged notebook is searched whole, so that one with a loader in it is reported.
            with suppress(UnreadableFile):
                content = self.source(file).text
        # Without its zero bytes UTF-16 can be searched too, so that such a file is reported if it matters.
        return content.replace(b"\0", b"") if isinstance(content, bytes) else content.encode("utf-8", "replace")
