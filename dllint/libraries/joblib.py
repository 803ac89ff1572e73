"""joblib."""

from __future__ import annotations

from dllint.interpreter.values import const
from dllint.libraries import describe, registry
from dllint.libraries.python_model import PythonModel
from dllint.libraries.stdlib.multiprocessing import get_context
from dllint.simulation import knowledge

# Its processes get their tasks by cloudpickle and do not import the script again, so only the results matter.
# Those come back as copies.
_MODEL = PythonModel(
    "joblib",
    """
    import copy

    def delayed(function):
        return lambda *args, **kwargs: (function, args, kwargs)

    def run(tasks):
        return [copy.deepcopy(function(*args, **kwargs)) for function, args, kwargs in tasks]
    """,
)
registry.function("joblib.*.delayed")(lambda world, name, args: _MODEL.call(world, "delayed", args))
describe.plain("joblib.*.Parallel")(lambda m, args: (m.obj("joblib-parallel", args.site),))
registry.method("joblib-parallel", "__call__")(lambda world, parallel, name, args: _MODEL.call(world, "run", args))

knowledge.PICKLE_READERS.add("joblib.load")
describe.reads("records", "joblib.load")
knowledge.OTHER_START_METHODS.append("loky")
describe.plain("joblib.*.get_context loky.*.get_context")(lambda m, args: get_context(m, args, const("loky")))
