"""Why a value is not known."""

from __future__ import annotations

from dllint.interpreter.values import Gap, Obj, Site, Value, objects


def gap_of(unknown: Obj) -> Gap:
    """The reason of the value itself, or else of the nearest one that it was computed from."""
    seen, pending = {unknown}, [unknown]
    for obj in pending:
        if gap := obj.gap or _own_gap(obj):
            return gap if gap.site else gap._replace(site=_site_of(unknown))
        earlier = [obj.parent] if obj.parent else [it for source in obj.sources for it in objects(source)]
        fresh = [it for it in earlier if it not in seen]
        seen.update(fresh)
        pending += fresh
    if unknown.parent is not None and unknown.parent.cls is not None:
        owner = unknown.parent.cls
        return Gap(f"nothing is seen to set `{owner.name}.{unknown.name}`", unknown.parent.site)
    return Gap("it is computed in a way that dllint does not follow", _site_of(unknown))


def _own_gap(obj: Obj) -> Gap | None:
    if obj.kind == "option":
        setter = (
            "is set as the program starts" if obj.name.startswith(("-", "$")) else "is set by code that is not seen"
        )
        return Gap(f"`{obj.name}` {setter}" if obj.name else f"it {setter}", _site_of(obj))
    if obj.kind == "unknown" and obj.args is not None and not obj.sources:
        return Gap(f"dllint has no model of `{obj.name}`", obj.site)
    return None


def _site_of(obj: Obj) -> Site | None:
    if obj.site is None and hasattr(obj, "path"):
        return obj.path.function.site if obj.path.function else obj.path.site
    return obj.site


def names_nothing(name: Value) -> bool:
    """Whether the name is from a config that lacks it or cannot be read. Any other unknown name may mean anything."""
    gaps = [gap_of(unknown) for unknown in objects(name, "unknown", "str")]
    return len(gaps) == len(name) and all(gap.is_missing_key or gap.is_unread for gap in gaps)
