"""Reads the config files of a small project."""

from contextlib import contextmanager

from support import project

from dllint.configs.files import ConfigFiles
from dllint.project.files import Project
from dllint.project.settings import Settings


@contextmanager
def config_files(files):
    with project(files) as root:
        yield ConfigFiles(Project(root, Settings()))


def written(files, span):
    """The place as `file:row`, with the text there."""
    source = files.project.source(span.file)
    return f"{span.file}:{source.row(span.start)}", source.text[span.start : span.end]
