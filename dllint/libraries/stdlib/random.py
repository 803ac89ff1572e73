"""`random`, and the builtins that keep a seed the same in every worker."""

from __future__ import annotations

from dllint.libraries import describe, registry
from dllint.libraries.describe import each
from dllint.simulation import knowledge, randomness

knowledge.GLOBAL_STREAMS["random"] = "random"
registry.function("random.Random")(randomness.generator)
registry.function("random.*")(randomness.global_function)
registry.method("rng")(randomness.method)
describe.plain(each("builtins", "abs round float hash"))(lambda m, args: m.unknown(*args.values(), kind="number"))
