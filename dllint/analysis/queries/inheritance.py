"""Under which start methods workers inherit an object that is not sent to them."""

from __future__ import annotations

from dataclasses import replace

from dllint.interpreter.values import Obj
from dllint.project.hazard import Hazard
from dllint.project.versions import Version
from dllint.simulation.facts import Event, Loader

# From this version on the fork server imports the script, and forks every worker from that one copy.
_PRELOADING = (3, 14)


def inheriting_methods(loader: Loader, made: Obj | Event) -> tuple[str, ...]:
    is_preloaded = bool(_preloading_versions(loader)) and _is_made_at_import(loader, made)
    return tuple(it for it in loader.start_methods if it == "fork" or (it == "forkserver" and is_preloaded))


def where_inherited(loader: Loader, hazard: Hazard) -> Hazard:
    """Limits a finding about something inherited to the versions in which it is."""
    if hazard.start_methods != ("forkserver",):
        return hazard
    return replace(hazard, python_versions=_preloading_versions(loader))


def _preloading_versions(loader: Loader) -> tuple[Version, ...]:
    run = loader.run
    assumed = run.python_versions or run.settings.python_versions
    return tuple(version for version in assumed if version >= _PRELOADING)


def _is_made_at_import(loader: Loader, made: Obj | Event) -> bool:
    run, steps = loader.run, list(made.path.outwards())
    if run.file.endswith("__main__.py") or (run.kind != "script" and not (isinstance(made, Obj) and made.born == 0)):
        return False
    return steps[-1].site.file == run.file and not any(step.kind in ("guard", "process", "worker") for step in steps)
