"""accelerate."""

from __future__ import annotations

from dllint.libraries import describe, registry
from dllint.simulation import launching, trainers

registry.constructor("accelerate.*.Accelerator")(trainers.create)
registry.method("accelerate.Accelerator", "prepare prepare_data_loader")(trainers.hand_back)
registry.function("accelerate.*.prepare_data_loader")(
    lambda world, name, args: trainers.manage(world, args.get(0, "dataloader"))
)
registry.function("accelerate.notebook_launcher")(launching.call_openly)
describe.passes_through("accelerate.skip_first_batches")
describe.seeds_globals("accelerate.*.set_seed")
