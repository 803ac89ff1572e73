"""Worker code fills a cache that has no bound."""

from collections.abc import Iterator
from functools import partial

from dllint.analysis.program import Program
from dllint.analysis.queries import caches
from dllint.codemods.memory.caches import limit_cache
from dllint.project.hazard import Hazard
from dllint.simulation import workers

PERSISTENT = "each worker fills its own copy of this cache, until every one holds the whole dataset"
RESTARTED = "each worker fills its own copy of this cache, and loses it whenever the loader starts again"
REMEDY = "bound the cache or drop it; the operating system already caches files for all workers"


def check(program: Program) -> Iterator[Hazard]:
    for cache in caches.growing_caches(program):
        loader, change, fix = cache.loader, cache.change, partial(limit_cache, program, cache)
        message = PERSISTENT if workers.is_persistent(loader) else RESTARTED
        route = workers.route(loader, change.path, change.site)
        yield loader.hazard(change.site.span, message, REMEDY, loader.start_methods, route, fix, certain=False)
