"""Workers draw the same numbers as each other, or in every epoch."""

from collections.abc import Iterator
from functools import partial

from dllint.analysis.program import Program
from dllint.analysis.queries import inheritance, seeds
from dllint.codemods.data.seed_arguments import vary_draws
from dllint.project.hazard import Hazard

RESEED = "reseed it once in each worker from `get_worker_info().seed`"
USE_TORCHS = "seed from `torch.initial_seed() % 2**32`, which differs in every worker and epoch"
# By cause: what happens, and the remedy.
WORDING = {
    "copied": ("each worker gets a copy of this generator, so they draw the same numbers", RESEED),
    "copied-global": (
        "this keeps NumPy's global generator, which pickling copies, so workers draw the same numbers",
        "draw from `np.random` itself, or pass that as `random_state`",
    ),
    "global": ("this generator starts from the same state in each worker, so they draw the same numbers", RESEED),
    "bound-method": (
        "pickling this method copies the global random state, so workers draw the same numbers",
        "call the function through its module, and do not store it",
    ),
    "fixed-seed": ("every worker uses this same seed, so they draw the same numbers", USE_TORCHS),
    "clock-seed": ("this seed changes only once a second, so workers draw the same numbers", USE_TORCHS),
    "per-pass": (
        "a persistent worker starts each pass from this same seed, so it draws the same numbers in every epoch",
        "seed from a draw of torch's generator, such as `int(torch.randint(2**31, ()))`",
    ),
    "fixed-per-call": (
        "this sets the same seed at every call, so every call draws the same numbers",
        "leave the seeding to torch, or add the sample's index to the seed",
    ),
    "worker-id-seed": ("workers restart from this seed, so they draw the same numbers in every epoch", USE_TORCHS),
    "per-call": (
        "this generator starts from the same state at every call, so it draws the same numbers",
        "make it once in each worker, and seed it from `get_worker_info().seed`",
    ),
    "other-loader": (
        "nothing reseeds the MONAI transforms in this loader's workers, so they draw the same numbers",
        "pass `monai.data.worker_init_fn` as `worker_init_fn`, or call it from your own",
    ),
    "out-of-reach": (
        "MONAI does not reseed this transform in workers, so they draw the same numbers",
        "keep it in an attribute, a list or a `Compose` of the dataset, and load that with `monai.data.DataLoader`",
    ),
    "old-torch": (
        "the project pins a torch before 1.9, which does not reseed numpy, so these workers draw the same numbers",
        "call `np.random.seed(torch.initial_seed() % 2**32)` in a `worker_init_fn`",
    ),
    "parent-seed": (
        "workers take their seeds from this one, so they draw the same numbers in every epoch",
        "seed once before the loop, or add the epoch to the seed",
    ),
    "late-seed": (
        "the next epoch's workers take their seeds from this one, so all epochs but the first draw the same numbers",
        "seed once before the loop, or keep this seed inside `with torch.random.fork_rng():`",
    ),
}
# With these the numbers may be meant to repeat, or repeat only in part.
DOUBTFUL = ("worker-id-seed", "per-pass", "fixed-per-call")
ALONE = "each epoch's worker starts from the same state of this generator, so it draws the same numbers"
FIRST_WORD = "; in a worker, `get_state()[1][0]` is always 2**31"


def check(program: Program) -> Iterator[Hazard]:
    for found in seeds.repeated_draws(program):
        message, remedy = WORDING[found.cause]
        message = ALONE if found.only_epochs and found.cause in seeds.COPIES else message
        message += FIRST_WORD if found.first_word else ""
        fix = partial(vary_draws, program, found)
        span, methods = found.site.span, found.start_methods
        hazard = found.loader.hazard(
            span, message, remedy, methods, found.route, fix, certain=found.cause not in DOUBTFUL
        )
        is_inherited = (
            found.cause in ("global", "out-of-reach")
            and found.draw.subject
            and not seeds.is_made_alike(found.draw.subject)
        )
        yield inheritance.where_inherited(found.loader, hazard) if is_inherited else hazard
