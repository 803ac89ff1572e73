"""Worker code fills a cache that has no bound."""

from collections.abc import Iterator
from functools import partial

from dllint.analysis.program import Program
from dllint.analysis.queries import caches
from dllint.codemods.memory.caches import limit_cache
from dllint.codemods.memory.record_copies import copy_record
from dllint.project.hazard import Hazard
from dllint.simulation import workers

PERSISTENT = "each worker fills its own copy of this cache, until every one holds the whole dataset"
RESTARTED = "each worker fills its own copy of this cache, and loses it whenever the loader starts again"
REMEDY = "bound the cache or drop it; the operating system already caches files for all workers"
IN_RECORD = "this stores loaded data in the dataset's own record, so each worker keeps every sample that it has read"
COPY_FIRST = "copy the record before adding to it, as with `copy.copy`"


def check(program: Program) -> Iterator[Hazard]:
    for cache in caches.growing_caches(program):
        loader, change, fix = cache.loader, cache.change, partial(limit_cache, program, cache)
        message = PERSISTENT if workers.is_persistent(loader) else RESTARTED
        route = workers.route(loader, change.path, change.site)
        yield loader.hazard(change.site.span, message, REMEDY, loader.start_methods, route, fix, certain=False)
    for record in caches.filled_records(program):
        loader, change, fix = record.loader, record.change, partial(copy_record, program, record)
        route = workers.route(loader, change.path, change.site)
        yield loader.hazard(change.site.span, IN_RECORD, COPY_FIRST, loader.start_methods, route, fix, certain=False)
