"""Variables, imports and modules."""

from __future__ import annotations

import builtins
from functools import lru_cache, partial

from dllint.interpreter import expressions, statements, top_level
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import Atom, External, Frame, ModuleValue, Site, Step, Value, const, external
from dllint.syntax import nodes as n

# Without the names that `site` and interactive use add, which vary.
_BUILTINS = {name: external(f"builtins.{name}") for name in (*vars(builtins), "exit", "quit") if name[0] != "_"}


def load(m: Machine, node: n.Name) -> Value:
    name, frame = node.id, m.frame
    while frame.parent is not None:
        if value := frame.fields.get(name):
            return value
        if frame.scope is not None and not frame.is_class_body:
            if name in frame.scope.bound:
                return m.unknown()
            if name in frame.scope.globals:
                break
        frame = frame.parent
    module = frame.module
    if not (m.copied_at or m.watched) and (value := module.fields.get(name)):
        return value
    return _global(m, module, name, node) or _BUILTINS.get(name) or m.unknown()


def frame_of(m: Machine, name: str) -> Frame:
    """The frame in which assigning to the name takes effect."""
    frame, scope = m.frame, m.frame.scope
    if scope is not None and name in scope.globals:
        wake(m, frame.module, name)
        return frame.module
    if scope is not None and name in scope.nonlocals:
        while frame.parent is not None and not (frame.scope and name in frame.scope.bound):
            frame = frame.parent
    return frame


def bind(m: Machine, name: str, value: Value) -> None:
    frame = m.frame
    if frame.scope is not None and (frame.scope.globals or frame.scope.nonlocals):
        frame = frame_of(m, name)
    m.store(frame, name, value)
    if frame.parent is None or (frame.is_class_body and type(m.statement) is n.Assign):
        m.record("write", frame, name, value)


def _global(m: Machine, module: ModuleValue, name: str, node: n.Node) -> Value:
    value = module.fields.get(name) or (wake(m, module, name) if name in module.waiting else ())
    if value or (module.scope is not None and name not in _BUILTINS):
        m.note_read(module, name, value, node)
    if value or not module.stars or (name in _BUILTINS and not name.endswith("Error")):
        return value
    return _starred(m, module, name, set())


def wake(m: Machine, module: ModuleValue, name: str) -> Value:
    """Run the statement that binds the name, if it has been waiting."""
    statement = module.waiting.pop(name, None)
    if statement is None:
        return ()
    step = Step(module.path, "statement", Site(module.file, statement), 0)
    m.apart(module, step, 0, lambda: _run_waiting(m, statement, name))
    value = module.at_import[name] = module.fields.get(name, ())
    return value


def _run_waiting(m: Machine, statement: n.Stmt, name: str) -> None:
    if isinstance(statement, n.Assign) and statement.value and top_level.is_long_table(statement):
        m.statement = statement
        bind(m, name, (m.defer(partial(expressions.evaluate, m, statement.value)),))
    else:
        statements.run_block(m, (statement,))


def exported(m: Machine, module: ModuleValue, name: str) -> Value:
    """What a name of the module was once it had been imported."""
    run_module(m, module)
    return module.at_import.get(name) or wake(m, module, name)


def _starred(m: Machine, module: ModuleValue, name: str, seen: set[Atom]) -> Value:
    for star in reversed(module.stars):
        if isinstance(star, External) and m.libraries.knows(f"{star.name}.{name}"):
            return external(f"{star.name}.{name}")
        if isinstance(star, ModuleValue) and star not in seen and m.imports.is_file(star.file):
            seen.add(star)
            m.files_read.add(star.file)
            may_have_it = any(m.codebase.project.holds(star.file, word) for word in (name, "import *"))
            if may_have_it and (value := exported(m, star, name) or _starred(m, star, name, seen)):
                return value
    return ()


def module_at(m: Machine, place: str) -> ModuleValue:
    """The module, which is not run until something in it is needed."""
    if place not in m.modules:
        m.modules[place] = ModuleValue(place, None)
    return m.modules[place]


def run_module(m: Machine, module: ModuleValue, *, as_main: bool = False, importer: Step | None = None) -> None:
    if module.loaded or not m.imports.is_file(module.file):
        return
    module.loaded = True
    m.files_parsed.add(module.file)
    summary = m.codebase.module(module.file)
    if summary is None:
        return
    module.scope = summary.scope
    module.fields["__name__"] = const("__main__" if as_main else m.imports.module_name(module.file))
    module.path = Step(importer, "import", Site(module.file, summary), m.tick())
    if as_main:
        m.frame, m.path = module, module.path
        statements.run_top_level(m, summary.scope.statements)
        return
    waiting, others = top_level.plan(summary)
    in_full = m.libraries.runs_on_import(module.file)
    module.waiting = {} if in_full else dict(waiting)
    m.apart(
        module, module.path, 0, lambda: statements.run_top_level(m, summary.scope.statements if in_full else others)
    )
    module.at_import = dict(module.fields)


def module_attribute(m: Machine, module: ModuleValue, name: str, node: n.Node) -> Value:
    if submodule := _plain_submodule(m, module, name):
        return submodule
    if not (module.loaded or m.eager):
        return _deferred_symbol(m, module, name)
    run_module(m, module)
    return _global(m, module, name, node) or _submodule(m, module, name) or m.unknown()


def _submodule(m: Machine, package: ModuleValue, name: str) -> Value:
    place = m.imports.submodule(package.file, name)
    return () if place is None else (module_at(m, place),)


def _plain_submodule(m: Machine, package: ModuleValue, name: str) -> Value:
    """The submodule, unless its package may bind that name to something else, as `from .train import train` does."""
    submodule = _submodule(m, package, name)
    if submodule and m.imports.is_file(package.file):
        m.files_read.add(package.file)
        for line in m.imports.lines(package.file):
            if line.module and ((line.alias or line.name) == name or (line.name == "*" and line.module == name)):
                return ()
    return submodule


def _deferred_symbol(m: Machine, module: ModuleValue, name: str) -> Value:
    def look_up() -> Value:
        return exported(m, module, name) or _starred(m, module, name, set()) or _submodule(m, module, name)

    deferred = m.defer(look_up, name)
    if m.imports.is_file(module.file):
        m.files_read.add(module.file)
        # A function that assigns to globals has effects which nobody would come back for.
        deferred.always_follow = m.codebase.project.holds(module.file, "    global ")
    return (deferred,)


@lru_cache(maxsize=4096)
def _with_packages(place: str) -> tuple[str, ...]:
    parts = place.split("/")
    return *("/".join([*parts[:count], "__init__.py"]) for count in range(1, len(parts))), place


def _import(m: Machine, name: str, level: int) -> Atom:
    place = m.imports.resolve(m.frame.module.file, name, level)
    if place is None:
        return m.unknown()[0] if level else external(name)[0]
    for file in _with_packages(place):
        if m.libraries.runs_on_import(file):
            run_module(m, module_at(m, file), importer=m.path)
    return module_at(m, place)


def run_import(m: Machine, node: n.Import) -> None:
    for alias in node.names:
        module = _import(m, alias.name, 0)
        top = alias.name.partition(".")[0]
        if isinstance(module, External):
            m.imported_modules.update((alias.name, top))
        elif not alias.asname and top != alias.name:
            module = _top_package(m, module, alias.name.count("."))
        if isinstance(module, External) and not alias.asname:
            module = external(top)[0]
        bind(m, alias.asname or top, (module,))


def _top_package(m: Machine, module: Atom, depth: int) -> Atom:
    assert isinstance(module, ModuleValue)
    folder = "/".join(module.file.removesuffix("/__init__.py").split("/")[:-depth])
    return module_at(m, f"{folder}/__init__.py" if m.imports.is_file(f"{folder}/__init__.py") else folder)


def run_import_from(m: Machine, node: n.ImportFrom) -> None:
    module = _import(m, node.module, node.level)
    for alias in node.names:
        if alias.name == "*":
            m.frame.module.stars.append(module)
            continue
        if isinstance(module, ModuleValue):
            value = _plain_submodule(m, module, alias.name) or _deferred_symbol(m, module, alias.name)
            if module is m.frame.module:
                value = module.fields.get(alias.name) or _submodule(m, module, alias.name) or m.unknown()
            for imported in value:
                if isinstance(imported, ModuleValue) and m.libraries.runs_on_import(imported.file):
                    run_module(m, imported, importer=m.path)
        elif isinstance(module, External):
            value = external(f"{module.name}.{alias.name}")
        else:
            value = m.unknown()
        bind(m, alias.asname or alias.name, value)
