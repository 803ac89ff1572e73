"""Every bound on the analysis. Work is counted in steps and not in time, so that results repeat.

A Limit stops the analysis, so reaching one leaves a gap that names it. The plain numbers below only make values
coarser: past them the analysis takes a summary that covers every case.
"""

from __future__ import annotations

from typing import NamedTuple


class Limit(NamedTuple):
    most: int
    unit: str

    def __str__(self) -> str:
        return f"{self.most:,} {self.unit}"


STEPS = Limit(400_000, "steps in one run")
IMPORT_STEPS = Limit(300_000, "steps in the imports of one run")
NETWORK_STEPS = Limit(2_000, "steps in building one network")
FRUITLESS_STEPS = Limit(20_000, "steps in trying the many things that a call may mean")
WORKER_STEPS = Limit(100_000, "steps in one worker")
SCRIPT_STEPS = Limit(4_000_000, "steps in all of a project's scripts")
DEFINITION_STEPS = Limit(2_000_000, "steps in all the definitions that no script uses")
TEST_STEPS = Limit(4_000_000, "steps in all of a project's tests")
TEST_FILE_STEPS = Limit(500_000, "steps in one file of tests")
TEST_STEPS_IN_VAIN = Limit(400_000, "steps in tests that only repeat code that has been run")
NESTED_CALLS = Limit(100, "nested calls")
REVISITS = Limit(100, "calls of one recursion on containers that it has met")
ALTERNATIVES = Limit(500, "possible values of one expression")
MATCHED_MODULES = Limit(250, "modules that one computed import may mean")
CONFIGS = Limit(128, "configs and command lines for one script")
SENT_OBJECTS = Limit(50_000, "objects sent to one loader's workers")

# A call with more possible callees than this has an allowance, against which only the longer calls count.
FEW_CALLEES = 8
SHORT_CALL = 300
# Storing or picking this many alternatives counts as one more step.
VALUES_PER_STEP = 32

# With more constants than this, a value is "some string or number".
MOST_CONSTANTS = 24
LONGEST_STRING = 300
LONGEST_DOTTED_NAME = 200
LARGEST_NUMBER = 1 << 64
# With more instances that share a method, or closures of the same code, a call is followed once for them all.
MOST_ALIKE = 6
# A longer sequence keeps its items but forgets their order.
LONGEST_LISTED = 64
# A longer loop is run once, for all its items together. So is an inner one that would make too many rounds in all.
MOST_ROUNDS = 64
MOST_NESTED_ROUNDS = 128
MOST_ROUNDS_OVER_NUMBERS = 6
# How often a function may be inside itself: with nothing new to work on, and while it descends into known objects.
PLAIN_RECURSION = 2
DESCENDING_RECURSION = 8
# With more possible values than this for one argument, it may not be inside itself at all.
WIDEST_RECURSION = 12
# In weighing a run, each file that it read counts as this many steps.
STEPS_PER_FILE = 40
# Against the limits for a whole project, so does each call that its imports made.
STEPS_PER_IMPORT_CALL = 12
# While a script's runs take fewer steps than this, each of this few configs is tried, whatever it names.
CHEAP_RUN = 3_000
FEW_CONFIGS = 12
# How many configs in a row may fail to fit a script before the rest are left: where that is cheap, and where not.
MOST_MISFITS = 8
MOST_DEAR_MISFITS = 2
# Once a run of more steps than this has sent workers no new class, the other configs are left, as a gap.
LONG_RUN = 25_000
# So they are once shorter runs have cost this much in a row, and reached no new code.
MOST_COST_IN_VAIN = 60_000
# How deep a config is copied, merged or built.
CONFIG_DEPTH = 32
# How deep the arguments of an unknown caller are built from their annotations.
ANNOTATION_DEPTH = 2
