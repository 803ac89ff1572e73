"""Imports and modules. Importing a module runs it, so that its decorators fill their registries."""

from __future__ import annotations

import posixpath
import sys
from functools import lru_cache

from dllint.interpreter import (
    bounds,
    choices,
    containers,
    gaps,
    iteration,
    names,
    reflection,
    statements,
    strings,
    top_level,
)
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import (
    MAIN_NAME,
    Atom,
    External,
    ModuleValue,
    Site,
    Step,
    Value,
    const,
    constants,
    external,
    join,
    only_constant,
    usual,
)
from dllint.project.settings import is_reference_mode
from dllint.syntax import nodes as n


def run_as_main(m: Machine, file: str) -> ModuleValue:
    """As in Python, it is not the module that importing the same file gives."""
    module = m.main = ModuleValue(file, None)
    if summary := _begin(m, module, "__main__", None):
        m.frame, m.path = module, module.path
        statements.run_top_level(m, summary.scope.statements)
    return module


def import_place(m: Machine, place: str) -> ModuleValue:
    """Import a module of the project, after the packages that hold it."""
    if place not in m.modules:
        for package in _packages_above(place):
            if package not in m.modules and m.imports.is_package_of(package, place):
                _load(m, package)
    module = m.modules.get(place) or _load(m, place)
    module.has_foreign_name = False
    return module


@lru_cache(maxsize=4096)
def _packages_above(place: str) -> tuple[str, ...]:
    parts = place.removesuffix("/__init__.py").split("/")
    return tuple("/".join([*parts[:count], "__init__.py"]) for count in range(1, len(parts)))


def _begin(m: Machine, module: ModuleValue, name: str, importer: Step | None) -> n.Module | None:
    module.loaded, module.sites = True, m.imports.sites.setdefault(module.file, {})
    m.files_read.add(module.file)
    summary = m.codebase.module(module.file)
    if summary is not None:
        module.scope = summary.scope
        module.fields["__name__"] = MAIN_NAME if name == "__main__" else const(name)
        module.fields["__file__"] = const(module.file)
        module.fields["__package__"] = const(name if module.file.endswith("__init__.py") else name.rpartition(".")[0])
        module.path = Step(importer, "import", Site(module.file, summary), m.tick())
    return summary


def _load(m: Machine, place: str) -> ModuleValue:
    module = m.modules[place] = ModuleValue(place, None)
    importer = None if m.copied_at else m.path
    if m.imports.is_file(place) and (summary := _begin(m, module, m.imports.module_name(place), importer)):
        with m.importing(module, module.path):
            if is_reference_mode():
                statements.run_top_level(m, summary.scope.statements)
            else:
                _run_what_cannot_wait(m, module, summary)
        module.at_import, module.is_as_imported = dict(module.fields), True
    return module


def _run_what_cannot_wait(m: Machine, module: ModuleValue, summary: n.Module) -> None:
    plans = m.imports.plans
    if summary not in plans:
        plans[summary] = top_level.plan(summary, m.imports)
    m.imported_modules |= plans[summary].outside_modules
    for waiting, statement, source, imported in plans[summary].stretches:
        module.waiting.update(waiting)
        if source is not None and statement is not None:
            if source not in m.modules:
                with m.inside(Step(m.path, "statement", Site(module.file, statement), m.clock)):
                    import_place(m, source)
            if m.modules[source].is_as_imported:
                module.waiting.update(imported)
                continue
        if statement is not None:
            statements.run_top_level(m, (statement,))


def wake(m: Machine, module: ModuleValue, name: str) -> Value:
    """Run the statement that binds the name, if it has been waiting."""
    statement = module.waiting.pop(name, None)
    if statement is None:
        return ()
    with m.importing(module, Step(module.path, "statement", Site(module.file, statement), 0)):
        if isinstance(statement, n.ImportFrom):
            m.statement = statement
            run_import_from(m, statement, has_waited=True)
        else:
            statements.run_block(m, (statement,))
    value = module.at_import[name] = module.fields.get(name, ())
    return value


def wake_all(m: Machine, module: ModuleValue) -> None:
    while module.waiting:
        wake(m, module, next(iter(module.waiting)))


def before_assigning(m: Machine, module: ModuleValue) -> None:
    """What has waited must see the module's names as importing left them."""
    wake_all(m, module)
    module.is_as_imported = False


def exported(m: Machine, module: ModuleValue, name: str) -> Value:
    """What a name of the module was once it had been imported."""
    return module.at_import.get(name) or wake(m, module, name)


def starred(m: Machine, module: ModuleValue, name: str, seen: set[Atom] | None = None) -> Value:
    seen = set() if seen is None else seen
    for star in reversed(module.stars):
        if isinstance(star, External) and m.libraries.knows(f"{star.name}.{name}"):
            return external(f"{star.name}.{name}")
        if isinstance(star, ModuleValue) and star not in seen:
            seen.add(star)
            if value := exported(m, star, name) or starred(m, star, name, seen):
                return value
    return ()


def attribute(m: Machine, module: ModuleValue, name: str, node: n.Node) -> Value:
    if name == "__dict__":
        return as_dict(m, module, m.site(node))
    found = names.load_global(m, module, name, node) or submodule(m, module, name)
    return found or _missing(m, module, name, m.site(node))


def members(m: Machine, module: ModuleValue, seen: set[Atom] | None = None) -> dict[str, Value]:
    """All that it binds or has by star imports, in the order of the alphabet."""
    seen = {module} if seen is None else seen
    found: dict[str, Value] = {}
    for star in module.stars:
        if isinstance(star, ModuleValue) and star not in seen:
            seen.add(star)
            found |= members(m, star, seen)
    wake_all(m, module)
    found.update((name, value) for name, value in module.fields.items() if isinstance(name, str) and name[:2] != "__")
    return dict(sorted(found.items()))


def as_dict(m: Machine, module: ModuleValue, site: Site) -> Value:
    """A copy of its names. What is stored in it under a known name is set on the module too."""
    made = m.obj("dict", site)
    made.name, made.sources = containers.MODULE_DICT, ((module,),)
    made.fields.update(members(m, module).items())
    return (made,)


def import_by_name(m: Machine, name: Value, site: Site, level: int = 0) -> Value:
    """Where the name is only partly known, every module of the project that it may be."""
    if gaps.names_nothing(name):
        return m.unknown(name)
    found: list[Atom] = []
    for pattern in strings.patterns(choices.spelled_out(m, name)):
        dots, dotted = level + len(pattern) - len(pattern.lstrip(".")), pattern.lstrip(".")
        if "*" in dotted:
            places = m.imports.matching(site.file, dotted, dots)
            if len(places) > bounds.MATCHED_MODULES.most:
                found += m.stop(bounds.MATCHED_MODULES, site)
            else:
                found += [import_place(m, place) for place in places]
        elif constants(m.frame.module.fields.get("__name__", ())) == [dotted]:
            found.append(m.frame.module)
        elif place := _place_of(m, name, dotted, dots, site):
            found.append(import_place(m, place))
        elif not dots and _is_inside_a_module(m, dotted):
            # This import raises, so the program is trying each way to split the name, and will come to the same thing.
            found += reflection.locate(m, dotted, site)
        elif dotted and not dots:
            m.imported_modules.add(dotted)
            found += external(dotted)
    return reflection.note_naming(m, name, join([tuple(found)]) or _named_by_default(m, name, site, level))


def _named_by_default(m: Machine, name: Value, site: Site, level: int) -> Value:
    """Where a flag gives the whole name, and has one of the project's modules as its default."""
    default = usual(name)
    place = _place_of(m, name, default.value, level, site) if default and isinstance(default.value, str) else None
    return (import_place(m, place), *m.gap("a flag may name another module", site)) if place else ()


def _place_of(m: Machine, name: Value, dotted: str, dots: int, site: Site) -> str | None:
    if dots:
        return m.imports.resolve(site.file, dotted, dots)
    on_path = m.imports.resolve(m.entry, dotted)
    return (not on_path and _beside_its_config(m, name, dotted)) or m.imports.resolve(site.file, dotted) or on_path


def _beside_its_config(m: Machine, name: Value, dotted: str) -> str | None:
    """A program that lets each config name code of its own puts the config's folder on the path."""
    given = only_constant(name)
    folder = posixpath.dirname(given.site.file) if given and given.site else ""
    place = posixpath.join(folder, f"{dotted.replace('.', '/')}.py")
    is_ours = folder and dotted.partition(".")[0] not in sys.stdlib_module_names
    return place if is_ours and m.imports.is_file(place) else None


def _is_inside_a_module(m: Machine, dotted: str) -> bool:
    place = m.imports.resolve(m.entry, dotted.rpartition(".")[0]) if "." in dotted else None
    return place is not None and m.imports.is_file(place) and not place.endswith("__init__.py")


def submodule(m: Machine, package: ModuleValue, name: str) -> Value:
    place = m.imports.submodule(package.file, name)
    return () if place is None else (import_place(m, place),)


def _missing(m: Machine, module: ModuleValue, name: str, site: Site) -> Value:
    # A folder without `__init__.py` does not hide an installed package of its name.
    if not m.imports.is_file(module.file) and m.libraries.knows(dotted := f"{posixpath.basename(module.file)}.{name}"):
        return external(dotted)
    if module.loaded and module.scope is None:
        return m.gap(f"`{name}` comes from {module.file}, which cannot be read", site)
    return m.gap(f"{module.file} is not seen to define `{name}`", site)


def import_name(m: Machine, name: str, level: int, site: Site) -> Atom:
    place = m.imports.resolve(site.file, name, level) if not m.frame.module.is_model else None
    if place is not None:
        return import_place(m, place)
    return m.gap(f"`{'.' * level}{name}` is not in the project", site)[0] if level else external(name)[0]


def run_import(m: Machine, node: n.Import) -> None:
    for alias in node.names:
        module = import_name(m, alias.name, 0, m.site(node))
        top = alias.name.partition(".")[0]
        if isinstance(module, External):
            m.imported_modules.update((alias.name, top))
        elif not alias.asname and top != alias.name:
            module = _top_package(m, module, alias.name.count("."))
        if isinstance(module, External) and not alias.asname:
            module = external(top)[0]
        names.bind(m, alias.asname or top, (module,))


def _top_package(m: Machine, module: Atom, depth: int) -> Atom:
    assert isinstance(module, ModuleValue)
    folder = "/".join(module.file.removesuffix("/__init__.py").split("/")[:-depth])
    return import_place(m, f"{folder}/__init__.py" if m.imports.is_file(f"{folder}/__init__.py") else folder)


def run_import_from(m: Machine, node: n.ImportFrom, has_waited: bool = False) -> None:
    site = m.site(node)
    module = import_name(m, node.module, node.level, site)
    for alias in node.names:
        name = alias.name
        if name == "*":
            m.frame.module.stars.append(module)
            if isinstance(module, ModuleValue):
                _replace_by_star(m, m.frame.module, module)
            continue
        if isinstance(module, ModuleValue):
            value = (module.at_import if has_waited else module.fields).get(name) or wake(m, module, name)
            value = value or starred(m, module, name) or submodule(m, module, name) or _missing(m, module, name, site)
        elif isinstance(module, External):
            value = m.libraries.variable(f"{module.name}.{name}") or external(f"{module.name}.{name}")
        else:
            value = m.unknown((module,))
        names.bind(m, alias.asname or name, value)


def _replace_by_star(m: Machine, importer: ModuleValue, source: ModuleValue) -> None:
    """Other starred names are looked up when they are needed, but those that the importer has already change now."""
    defined = top_level.defined_names(source.scope) if source.scope else []
    clashing = [name for name in defined if name in importer.fields or name in importer.waiting]
    if clashing and source is not importer:
        wake_all(m, importer)
        listed = iteration.listed(m, exported(m, source, "__all__"))
        for name in clashing:
            if (listed is None or const(name) in listed) and (value := exported(m, source, name)):
                names.bind(m, name, value)
