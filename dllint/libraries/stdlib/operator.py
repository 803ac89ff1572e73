"""`operator`."""

from __future__ import annotations

from dllint.libraries import describe, registry
from dllint.libraries.python_model import PythonModel

_MODEL = PythonModel(
    "operator",
    """
    def add(left, right):
        return left + right

    concat = iadd = add

    def getitem(container, key):
        return container[key]

    class itemgetter:
        def __init__(self, *keys):
            self.keys = keys

        def __call__(self, container):
            found = [container[key] for key in self.keys]
            return found[0] if len(self.keys) == 1 else tuple(found)

    class attrgetter:
        def __init__(self, *paths):
            self.paths = paths

        def follow(self, found, path):
            for name in path.split("."):
                found = getattr(found, name)
            return found

        def __call__(self, owner):
            found = [self.follow(owner, path) for path in self.paths]
            return found[0] if len(self.paths) == 1 else tuple(found)

    class methodcaller:
        def __init__(self, name, /, *args, **keywords):
            self.name, self.args, self.keywords = name, args, keywords

        def __call__(self, owner):
            return getattr(owner, self.name)(*self.args, **self.keywords)
    """,
)

registry.function(describe.each("operator", "add concat iadd getitem itemgetter attrgetter methodcaller"))(
    lambda world, name, args: _MODEL.call(world, name.rpartition(".")[2], args)
)
