"""Whether a worker that runs a script's steps again draws the numbers that the parent drew."""

from __future__ import annotations

from dllint.codemods import scopes
from dllint.codemods.refactoring.draws import FRESH, UNKNOWN
from dllint.codemods.refactoring.reordering import run_by
from dllint.codemods.refactoring.scripts import Script, Step
from dllint.interpreter.provenance import guards
from dllint.interpreter.values import constants, with_defaults
from dllint.simulation.facts import Event


class RandomState:
    def __init__(self, script: Script) -> None:
        self._script = script
        self._seeds = {step: set(step.effects.seeds) for step in script.steps}
        # For each run of the script: the steps that are sure to give a global generator a seed, with its name.
        self._sure: list[set[tuple[Step, str]]] = []
        for run in (it for it in script.editor.program.runs if (it.file, it.kind) == (script.editor.file, "script")):
            self._sure.append(set())
            for event in (it for it in run.seen("seed") if it.subject is None):
                self._note(event)

    def _note(self, event: Event) -> None:
        """The analysis also follows methods, callbacks and imports."""
        ours = (it for it in event.path.outwards() if it.site.file == self._script.editor.file)
        for top in [it for it in ours if it.site.node in self._script.editor.statements][-1:]:
            step, seed = self._script.step_of(top.site.node), with_defaults(event.value)
            self._seeds[step].add(event.name)
            if seed and None not in constants(seed) and not guards(event.path, event.time, top.time - 1):
                self._sure[-1].add((step, event.name))

    @property
    def seeding(self) -> list[Step]:
        return [step for step, streams in self._seeds.items() if streams]

    def is_unseeded(self, step: Step) -> bool:
        """Whether it draws from a global generator that nothing in the script may seed."""
        seeded = set().union(*self._seeds.values())
        missing = step.own.draws - seeded - {FRESH, *[UNKNOWN] * bool(seeded)}
        return bool(missing) and UNKNOWN not in seeded

    def is_seeded(self, step: Step) -> bool:
        """Whether all that it draws from is sure to have a seed by then."""
        earlier = self._script.steps[: step.index + 1]
        streams = (it for each in self.draws(step) for it in (("numpy", "torch") if each == UNKNOWN else (each,)))
        return all(
            any(stream in self._seeds[it] and all((it, stream) in sure for sure in self._sure) for it in earlier)
            for stream in streams
        )

    def draws(self, step: Step) -> set[str]:
        """With those of the modules that it imports, where the script has seeded before that."""
        imports = step.imports if any(it.index < step.index for it in self.seeding) else []
        loaded = (it for each in imports for other in run_by(self._script, each) if other for it in other.steps)
        return step.effects.draws.union(*(it.effects.draws for it in loaded if not scopes.is_guard(it.statements[0])))
