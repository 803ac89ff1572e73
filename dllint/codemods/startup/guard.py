"""Puts a script's work under `if __name__ == "__main__":`, and leaves outside what workers and importers need.

Definitions and constants move above the guard so that one guard holds all the work. Where a statement must stay
outside and cannot move, the guard is closed above it and opened again below, so the order of effects never changes.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

from dllint.analysis.program import Program
from dllint.codemods import scopes
from dllint.codemods.edits.editor import Patch
from dllint.codemods.edits.imports import imported_as
from dllint.codemods.refactoring.call_kinds import (
    CONFIGURES_LOGS,
    ONCE_ONLY,
    OUTPUT,
    PRINTING,
    PURE,
    VOLATILE,
    WRITING,
    may_be_a_setting,
    reads_environment,
    settings_of,
)
from dllint.codemods.refactoring.draws import GLOBAL_SEEDS
from dllint.codemods.refactoring.inheritance import may_need_fork
from dllint.codemods.refactoring.moves import makes_type
from dllint.codemods.refactoring.reordering import can_run_before, lends_constants, only_defines
from dllint.codemods.refactoring.scripts import Script, Step, script_of
from dllint.codemods.refactoring.variables import Variable
from dllint.codemods.startup import worker_names
from dllint.codemods.startup.guard_text import is_plain_guard, write_groups
from dllint.codemods.startup.inherited_state import may_differ_in_worker
from dllint.codemods.startup.later_steps import follows_exit, may_see_later_steps
from dllint.codemods.startup.other_callers import exported_names, may_be_run_by_others
from dllint.codemods.startup.random_state import RandomState
from dllint.codemods.startup.settings import (
    binds_by_name,
    changes_import,
    changes_what_workers_read,
    is_preference,
    patched_libraries,
    sets_environment,
)
from dllint.project.hazard import CannotFix, Rewrite
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk

_SHARED = re.compile(r"(torch\.)?multiprocessing\.(R?Lock|(Raw)?(Value|Array)|\w*Queue|Event|\w*Semaphore|Manager)")
_OF_GROUP = re.compile(r"torch\.distributed\.get_(rank|world_size)")
_GLOBAL_SEEDS = "|".join([*map(re.escape, GLOBAL_SEEDS), r"torch\.\w+\.manual_seed(_all)?"])
# These hold no weights and draw no numbers.
_TOOLS = re.compile(r"torch\.nn\.\w+Loss")


def guard_module(program: Program, file: str, starters: Sequence[n.Stmt], worker_reads: Collection[str]) -> Rewrite:
    patch = Patch(program)
    editor = patch.edit(file)
    if editor.source.is_notebook:
        raise CannotFix("a notebook has no use for a guard")
    is_run_by_others = may_be_run_by_others(editor)
    plan = _Plan(script_of(editor), starters)
    plan.keep_imports_and_definitions()
    for name in sorted(worker_reads):
        plan.keep_for_workers(name, certain=True)
    plan.require_same_values()
    plan.require_no_loop_values(worker_names.names_read_by_tasks(plan.script))
    for name in sorted(worker_names.possible_worker_reads(plan.script) - set(worker_reads)):
        plan.keep_for_workers(name, certain=False)
    plan.keep_unnamed_bindings()
    plan.keep_setup(worker_names.statements_read_by_workers(program, file))
    plan.keep_changes_to_data()
    plan.keep_for_importers(exported := exported_names(editor))
    plan.keep_chosen_imports()
    plan.keep_settings(worker_names.libraries_of_workers(program))
    if worker_names.workers_log(program):
        plan.keep_logging()
    plan.keep_random_state()
    plan.keep_constants()
    plan.keep_tools()
    plan.leave_late_imports(exported is not None)
    plan.keep_stragglers()
    plan.keep_headings()
    plan.require_nothing_started_twice()
    plan.require_one_version(worker_names.names_by_start(program, file))
    plan.require_importable(worker_names.definitions_sent(program, file))
    repeated = {it for step in plan.outside for it in step.statements}
    has_same_files = worker_names.files_stay_unchanged(program, file, repeated)
    write_groups(plan.script, plan.groups())
    is_unseen = worker_names.looks_names_up(program) or worker_names.edits_functions(editor) or may_need_fork(editor)
    is_safe = plan.is_safe() and has_same_files and not (is_unseen or is_run_by_others)
    is_safe = is_safe and not worker_names.may_change_data(plan.script, plan.skipped)
    return patch.rewrite('run the work under `if __name__ == "__main__":`', safe=is_safe)


class _Plan:
    def __init__(self, script: Script, starters: Sequence[n.Stmt]) -> None:
        self.script, self.steps = script, script.steps
        self.starters = {script.step_of(statement) for statement in starters}
        self.guards = {step for step in self.steps if scopes.is_guard(step.statements[0])}
        self.last = max(step.index for step in self.starters | self.guards)
        # What starts processes, and all that depends on it.
        self.work = self.starters | self.guards
        for step in self.steps:
            if not self.work.isdisjoint(script.needs(step)):
                self.work.add(step)
        self.outside: set[Step] = set()
        self._chosen_imports: list[Step] = []
        self._reseeds = not worker_names.starts_own_processes(script.editor.program, script.editor.file)
        self._random = RandomState(script)
        self._worker_reads: set[str] = set()
        self._doubtful = False

    @property
    def skipped(self) -> list[Step]:
        """What forked workers saw the results of, and others will not."""
        return [step for step in self.steps[: self.last + 1] if step not in self.outside]

    def keep(self, steps: Collection[Step]) -> None:
        self.outside |= self.script.closure(step for step in steps if step not in self.work)

    def keep_imports_and_definitions(self) -> None:
        for step in self.steps:
            first = step.statements[0]
            nested = list(walk(step.statements, into_definitions=False))
            defines = any(scopes.is_definition(node) or _names_a_definition(node) for node in nested)
            only_chooses = isinstance(first, n.If | n.Try) and (step.imports or defines) and _only_binds(step)
            if step.imports and not defines and step.index > self.last and follows_exit(self.script, step, self.last):
                continue
            if only_chooses and not defines and self._only_lends_names(step):
                self._chosen_imports.append(step)
                continue
            if only_chooses and not defines and self._runs_own_code(step):
                self._doubtful = True  # workers go without whatever its import sets up
                continue
            if isinstance(first, n.FunctionDef) and not self._is_cheap(step):
                # As in `def evaluate(model=model)`. It is kept later if workers or importers need it.
                continue
            is_header = not step.index and scopes.is_docstring(first)
            if (
                is_header
                or only_chooses
                or step.is_only(n.Import, n.ImportFrom, n.FunctionDef, n.ClassDef, n.Declare)
                or _names_a_definition(first)
            ):
                self.keep([step])
        for name in self.script.definitions:
            self.keep([step for step in self.steps if step.assigns_to(name)])

    def _is_cheap(self, step: Step) -> bool:
        return all(it.effects.is_pure or it.is_definition for it in self.script.closure([step]) - self.outside)

    def _runs_own_code(self, step: Step) -> bool:
        """Whether it does more than choose an import, as where one branch builds a model."""
        return any(map(self.script.is_followed, step.own.calls)) and not step.effects.is_pure

    def _only_lends_names(self, step: Step) -> bool:
        """Whether its imports are there for their names, so that a worker which reads none of them misses nothing."""
        editor = self.script.editor
        names = (scopes.bound_name(it, alias) for it in step.imports for alias in it.names)
        are_read = all(Variable(editor, editor.module, name).reads for name in names)
        return are_read and all(only_defines(self.script, it) for it in step.imports)

    def keep_chosen_imports(self) -> None:
        """One like `if rank == 0: import wandb` goes with the work, where it would bring work outside."""
        guarded = [it for it in self.script.closure(self.starters) - self.outside if not it.is_inert]
        for step in self._chosen_imports:
            cuts_guard = not step.is_inert and any(it.index < step.index for it in guarded)
            # A project's module may fill a registry, and a submodule becomes an attribute of its package.
            modules = (imported_as(it, alias) for it in step.imports for alias in it.names)
            if cuts_guard and all(map(self.script.is_library, step.own.binds)) and not any("." in it for it in modules):
                continue
            if all(map(self._is_cheap, self.script.needs(step))) and not step.effects.calls_any(WRITING):
                self.keep([step])

    def keep_for_workers(self, name: str, *, certain: bool) -> None:
        self._worker_reads.add(name)
        writers = [step for step in self.steps[: self.last + 1] if name in step.effects.writes]
        early = [step for step in writers if step not in self.work]
        # Workers that start again after this would have seen the new value.
        late = [step for step in writers if step in self.work - self.guards and name in step.own.binds]
        rounds = [step for step in writers if step in self.starters and step.is_only(n.For, n.While)]
        each_round = {attr for step in rounds for root, attr in step.effects.changes & step.own.changes if root == name}
        if certain and any(map(self._is_read_by_a_class, each_round)):
            raise CannotFix(f"workers read `{name}`, which is changed by the work that must go under the guard")
        if (
            certain
            and late
            and (not early or late[0] in rounds or late[0].index < max(it.index for it in self.starters))
        ):
            raise CannotFix(f"workers read `{name}`, which is set by the work that must go under the guard")
        changed = {attr for step in writers if step in self.work for root, attr in step.effects.changes if root == name}
        self._doubtful |= certain and any(name in it.effects.binds - it.own.binds for it in writers if it in self.work)
        self._doubtful |= bool(late) or (certain and any(self._is_read_by_a_class(attr) for attr in changed))
        self.keep(early or [step for step in self.steps if name in step.own.binds and step.is_import])

    def require_same_values(self) -> None:
        """What is outside so far is certain to be read by workers, each of which will make its own."""
        for step in (it for it in self.outside if not it.is_definition):
            if step.own.calls_any(_SHARED):
                raise CannotFix(
                    "each worker would make its own lock, queue or shared value, and share it with no other"
                )
            if step.own.calls_any(_OF_GROUP):
                raise CannotFix("workers read what the process group says, and would not be part of it")
            if self._random.is_unseeded(step):
                raise CannotFix("workers read random values, which each of them would draw afresh")

    def require_no_loop_values(self, names: Collection[str]) -> None:
        """A forked process sees what the loop that starts it has just set, and no other does."""
        loops = [step for step in self.starters if step.is_only(n.For, n.While)]
        if name := min((it for step in loops for it in step.own.binds if it in names), default=None):
            raise CannotFix(f"workers read `{name}`, which is set by the work that must go under the guard")

    def _is_read_by_a_class(self, attr: str) -> bool:
        classes = [it for group in self.script.definitions.values() for it in group if isinstance(it, n.ClassDef)]
        return not attr or any(isinstance(node, n.Attribute) and node.attr == attr for node in walk(classes))

    def keep_unnamed_bindings(self) -> None:
        script = self.script
        if self._worker_reads <= {*script.definitions, *script.imported, *scopes.BUILTINS}:
            return
        steps = [it for it in self.steps[: self.last + 1] if binds_by_name(script, it)]
        # What `exec` runs may also read variables that go under the guard.
        self._doubtful |= any(it in self.work or "exec" in it.own.calls for it in steps)
        self.keep(steps)

    def keep_setup(self, statements: Collection[n.Node]) -> None:
        """These set, in any module, what workers go on to read."""
        steps = {self.script.step_of(statement) for statement in statements}
        self._doubtful |= not self.work.isdisjoint(steps)
        self.keep(steps)

    def keep_changes_to_data(self) -> None:
        """Through whatever name. Only the code shows these, so some may be copies."""
        steps = worker_names.steps_that_change_data(self.script, self.skipped)
        self._doubtful |= bool(steps)
        self.keep(steps)

    def keep_for_importers(self, exported: dict[str, str] | None) -> None:
        # Importing the module no longer does the work.
        self._doubtful |= exported is not None
        pending = dict(exported or {})
        for name in self.script.reach(pending).reads - pending.keys():
            pending[name] = next(iter(pending.values()))
        for name, importer in sorted(pending.items()):
            writers = [step for step in self.script.suppliers(name, len(self.steps)) if step not in self.guards]
            if any(step in self.work and name in step.own.writes for step in writers):
                raise CannotFix(f"{importer} needs `{name}`, which is set by the work that must go under the guard")
            self.keep(writers)

    def keep_settings(self, libraries: set[str]) -> None:
        """`libraries` are those that worker code names."""
        script, settings = self.script, settings_of(libraries)
        readers = (step for step in self.outside if step.imports or reads_environment(script.editor, step.statements))
        last_reader = max((step.index for step in readers), default=0)
        for step in self.steps[: self.last + 1]:
            wanted = (sets_environment(step) and step.index < last_reader) or changes_import(script, step)
            patched = patched_libraries(step)
            if patched and patched.isdisjoint(libraries) and step.is_only(n.Assign) and not step.own.patches:
                # As a network's constructor may patch its own library. No worker should build that too.
                self._doubtful, patched = True, set()
            if patched or changes_what_workers_read(script, step):
                self._doubtful |= step in self.work
                wanted = True
            if step.effects.calls_any(settings):
                # Where it comes with other work, a worker either repeats that or goes without the setting.
                matters = any(settings.fullmatch(it) and not it.startswith("warnings.") for it in step.effects.calls)
                self._doubtful |= matters and step in self.work
                wanted |= matters or step.own.calls_any(settings)
            if wanted or is_preference(step) or self._prepares_imports(step):
                self._doubtful |= step in self.work and step not in self.starters | self.guards
                self.keep([step])

    def keep_logging(self) -> None:
        for step in (it for it in self.steps[: self.last + 1] if it.effects.calls_any(CONFIGURES_LOGS)):
            if step in self.work or any(it.effects.calls_any(WRITING) for it in self.script.closure([step])):
                self._doubtful = True
            else:
                self.keep([step])

    def _prepares_imports(self, step: Step) -> bool:
        """Whether it is a call among the opening imports, as `load_dotenv()` and `add_paths()` are."""
        below = next((it for it in self.steps[step.index :] if not it.is_only(n.ExprStmt)), step)
        if not (step.is_only(n.ExprStmt) and below.imports and self.outside.issuperset(self.steps[: step.index])):
            return False
        return not (step.effects.seeds or any(map(step.effects.calls_any, (OUTPUT, WRITING))))

    def keep_random_state(self) -> None:
        """Workers draw the parent's numbers only if they repeat all that it did since the seed."""
        first = next((it.index for it in self._random.seeding), len(self.steps))
        for draw in [it for it in self.steps if it in self.outside and self._random.draws(it)]:
            between = [
                step for step in self.steps[first : draw.index] if not step.is_inert or step in self._random.seeding
            ]
            self._doubtful |= not self._random.is_seeded(draw) or not self.work.isdisjoint(between)
            self.keep(between)

    def keep_constants(self) -> None:
        leading = True
        for step in self.steps:
            if _is_constant(self.script, step, leading) and self.script.needs(step) <= self.outside:
                self.keep([step])
            leading &= step in self.outside

    def keep_tools(self) -> None:
        """A loss or the like that the file opens with stays beside the functions that use it."""
        used = self.script.reach(name for step in self.outside if step.is_definition for name in step.own.binds).reads
        for step in (it for it in self.steps if it not in self.outside):
            is_tool = step.is_only(n.Assign) and all(map(_TOOLS.fullmatch, step.effects.calls)) and not step.own.changes
            if not (is_tool and step.own.binds <= used and _is_set_once(self.script, step)):
                return
            self.keep([step])

    def leave_late_imports(self, has_importers: bool) -> None:
        """One in the midst of the work stays there, beside its comments, if it only lends the work some settings."""
        first = next((it.index for it in self.steps if it not in self.outside and not it.is_inert), len(self.steps))
        read = self._worker_reads | self.script.reach(it for step in self.outside for it in step.own.binds).reads
        read |= {name for step in self.outside for name in step.effects.reads}
        for step in self.steps[first : self.last] if not has_importers else ():
            is_needed = "*" in step.own.binds or not read.isdisjoint(step.own.binds)
            if step.is_import and not is_needed and all(lends_constants(self.script, it) for it in step.imports):
                self.outside.discard(step)

    def require_importable(self, sent: Collection[n.FunctionDef | n.ClassDef]) -> None:
        for node in sent:
            if (step := self.script.step_of(node)) not in self.outside and step not in self.guards:
                raise CannotFix(f"workers are sent `{node.name.id}`, which is defined by the work that must be guarded")

    def require_one_version(self, needed: Mapping[n.Node, set[str]]) -> None:
        for start in sorted(self.starters, key=lambda it: it.index):
            certain = {name for it in start.statements for name in needed.get(it, ())}
            self._doubtful |= may_see_later_steps(self.script, start, self.outside, certain, self._worker_reads)

    def keep_stragglers(self) -> None:
        """What is harmless to repeat is not worth a guard of its own. A seed is so where workers get their own."""
        prints = any(step.effects.calls_any(OUTPUT) for step in self.outside) and not self.is_safe()
        harmless = re.compile("|".join([PURE.pattern, *[_GLOBAL_SEEDS] * self._reseeds, *[OUTPUT.pattern] * prints]))
        for guarded, steps in self.groups():
            is_free = guarded and self.work.isdisjoint(steps) and self.script.closure(steps) <= {*self.outside, *steps}
            if is_free and all(_ensures_folder(it) or all(map(harmless.fullmatch, it.effects.calls)) for it in steps):
                was_safe = self.is_safe()
                self.outside.update(steps)
                if was_safe and not self.is_safe():
                    self.outside.difference_update(steps)

    def keep_headings(self) -> None:
        """A bare string serves as a comment, and so stays with the statement below it."""
        for step, below in reversed(list(pairwise(self.steps))):
            if below in self.outside and all(map(scopes.is_docstring, step.statements)):
                self.outside.add(step)

    def require_nothing_started_twice(self) -> None:
        calls = (it for step in self.outside - self.guards if not step.is_import for it in step.effects.calls)
        if started := min(filter(ONCE_ONLY.fullmatch, calls), default=None):
            raise CannotFix(f"what workers may need cannot be set apart from `{started}`, which each would call again")

    def is_safe(self) -> bool:
        """Workers run all that is outside again, which must do no harm, give the same values, and be all they need."""
        repeated = [step for step in self.outside if not step.is_import]
        differs = any(step.effects.calls_any(it) for step in repeated for it in (WRITING, VOLATILE, PRINTING))
        differs |= any(("sys", "argv") in step.own.changes or step.effects.unknown for step in repeated)
        # A forked process seeds `random` afresh.
        differs |= not self._reseeds and any("random.seed" in step.effects.calls for step in repeated)
        # A forked worker inherited the result, with whatever the script did to it.
        called = (it.rpartition(".")[2] for step in self.skipped for it in step.own.calls | step.effects.calls)
        differs |= not worker_names.cached_in_workers(self.script.editor.program).isdisjoint(called)
        differs |= any(may_be_a_setting(it) for step in self.skipped for it in step.effects.commands)
        differs |= any(it.startswith("unittest.mock.patch") for step in self.skipped for it in step.effects.calls)
        return not (self._doubtful or differs or may_differ_in_worker(self.script, self.outside))

    def groups(self) -> list[tuple[bool, list[Step]]]:
        """The steps in their new order, in runs that are guarded or not."""
        groups: list[tuple[bool, list[Step]]] = [(False, [])]
        pending: list[Step] = []
        for step in self.steps:
            if step in self.guards and not is_plain_guard(self.script.editor, step):
                groups += [(True, pending), (False, [step])]
                pending = []
            elif step not in self.outside:
                pending.append(step)
            elif self._can_pass(step, pending):
                groups[-1][1].append(step)
            else:
                groups += [(True, pending), (False, [step])]
                pending = []
        return [group for group in [*groups, (True, pending)] if group[1]]

    def _can_pass(self, step: Step, guarded: list[Step]) -> bool:
        """Whether a step can move above these without changing what any of them does."""
        for other in guarded:
            clash = step.effects.writes & (other.effects.reads | other.effects.writes)
            for name in clash:
                has_older_value = name in scopes.BUILTINS or self.script.suppliers(name, step.index)
                if not self.script.imports_again(step, name) if has_older_value else name in other.own.reads:
                    return False
            if "*" in step.own.binds and other.own.binds:
                return False
            if not can_run_before(self.script, step, other):
                return False
        return True


def _names_a_definition(node: n.Node) -> bool:
    return isinstance(node, n.Assign) and isinstance(node.targets[0], n.Name) and makes_type(node.value)


def _only_binds(step: Step) -> bool:
    """As `try: import a` and `if flag: def f` do, unlike a loop that happens to hold a definition."""
    return not any(isinstance(node, n.For | n.While | n.With) for node in walk(step.statements, into_definitions=False))


def _is_constant(script: Script, step: Step, leading: bool) -> bool:
    if not step.is_only(n.Assign) or step.own.changes or not step.effects.is_pure:
        return False
    is_named_so = all(name.isupper() or name.startswith("__") for name in step.own.binds)
    return _is_set_once(script, step) and (is_named_so or (leading and step.own.calls <= {"logging.getLogger"}))


def _is_set_once(script: Script, step: Step) -> bool:
    return all(sum(name in other.effects.writes for other in script.steps) == 1 for name in step.own.binds)


def _ensures_folder(step: Step) -> bool:
    """Whether it only makes a folder where that is missing, and so does nothing in a worker."""
    # One that would fail the second time also counts as the call `.write`.
    return {it for it in step.effects.calls if not it.startswith("os.path.")} == {"os.makedirs"}
