"""`random`, and the builtins that keep a seed the same in every worker."""

from __future__ import annotations

from dllint.libraries import describe, registry
from dllint.libraries.describe import each
from dllint.simulation import knowledge, randomness
from dllint.simulation.knowledge import Handle

knowledge.GLOBAL_STREAMS["random"] = "random"
registry.function("random.Random")(randomness.generator)
registry.function("random.*")(randomness.global_function)
registry.method("rng")(randomness.method)
registry.method("number", "__getitem__")(randomness.look_up)
describe.plain(each("builtins", "abs round float hash"))(lambda m, args: m.unknown(*args.values(), kind="number"))
describe.handle("entropy", Handle("a SystemRandom", renewal="remake"), is_file=False)
describe.opens("entropy", "random.SystemRandom secrets.SystemRandom")
registry.method("entropy", "random uniform gauss randint randrange choice choices sample shuffle getrandbits")(
    lambda world, source, name, args: randomness.global_function(world, f"random.{name}", args)
)
