"""`logging` and its kin. What they are given has no bearing on a worker's samples."""

from __future__ import annotations

from dllint.interpreter.values import NONE
from dllint.libraries import describe, registry
from dllint.libraries.describe import each
from dllint.libraries.registry import LAST_RESORT
from dllint.simulation import knowledge
from dllint.simulation.knowledge import Handle

_LEVELS = "debug info warn warning error exception critical log"
_WITH_GETTER = ("accelerate", "datasets", "diffusers", "transformers", "structlog")
_HANDLERS = "RotatingFileHandler TimedRotatingFileHandler WatchedFileHandler MemoryHandler QueueHandler"

knowledge.LOGGER_MAKERS.update(("logging.getLogger", "logging.Logger", *(f"{it}.get_logger" for it in _WITH_GETTER)))
describe.handle(
    "logger", Handle("a Logger that was not made by getLogger", renewal="remake"), "logging.Logger", is_file=False
)
describe.unpicklable(
    "a logging handler",
    "logging.StreamHandler logging.FileHandler logging.Handler " + each("logging.handlers", _HANDLERS),
    "add it to a logger from `getLogger`, and keep only that",
)
describe.unrelated(
    " ".join(["warnings.warn", *(each(it, _LEVELS) for it in ("logging", "loguru.logger", "absl.logging"))])
)
registry.method(LAST_RESORT, _LEVELS.removesuffix(" log"))(
    lambda world, logger, name, args: NONE if args.positional else ()
)
