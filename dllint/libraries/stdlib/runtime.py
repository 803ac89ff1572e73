"""The interpreter's own objects, and the standard library's that belong to one process."""

from __future__ import annotations

from dllint.interpreter.machine import Machine
from dllint.interpreter.values import NONE, Args, Bound, Class, External, Function, Value
from dllint.libraries import describe, registry
from dllint.libraries.describe import each
from dllint.libraries.registry import LAST_RESORT
from dllint.simulation import contents, knowledge
from dllint.simulation.knowledge import Handle
from dllint.simulation.world import World

_VIEW = describe.unpicklable("a memoryview", "builtins.memoryview", "keep `bytes(...)` of it", parts="cast toreadonly")
registry.method(LAST_RESORT, "getbuffer")(lambda world, it, name, args: contents.open_handle(world, _VIEW, name, args))
describe.tool("a code object", "builtins.compile")
describe.tool("a sort key that was made from a comparison", "functools.cmp_to_key")
describe.unpicklable("a read-only view of a dict", "types.MappingProxyType", "keep `dict(...)` of it")
describe.unpicklable("a module", "types.ModuleType", "keep a `types.SimpleNamespace`")
describe.unpicklable("a stack frame", "sys._getframe inspect.currentframe", "keep only what you need of it")
describe.unpicklable(
    "a weak reference",
    each("weakref", "ref WeakMethod WeakKeyDictionary WeakValueDictionary WeakSet"),
    "leave it out of `__getstate__`",
)
describe.unpicklable("a context variable", "contextvars.ContextVar contextvars.copy_context", "keep it in a global")
describe.unpicklable("a profiler", "cProfile.Profile timeit.Timer")
describe.unpicklable("an event loop", each("asyncio", "new_event_loop get_event_loop get_running_loop"))
describe.unpicklable("a child process", "subprocess.Popen", parts="stdin stdout stderr")
describe.unpicklable("a selector", "selectors.DefaultSelector select.poll select.epoll")
describe.unpicklable("a cookie jar", "http.cookiejar.CookieJar")
describe.client("a TLS context", "ssl.create_default_context ssl.SSLContext")
describe.client("an HTTPS connection", "http.client.HTTPSConnection")
describe.handle(
    "socket", Handle("a socket", gives={"makefile": "stream"}, pickles=True), "socket.socket", is_file=False
)

_LIBRARY = describe.client("a C library", each("ctypes", "CDLL PyDLL WinDLL cdll.LoadLibrary windll.LoadLibrary"))
describe.opens(_LIBRARY, "numpy.ctypeslib.load_library")
describe.unpicklable(
    "a C pointer", each("ctypes", "pointer byref cast c_void_p c_char_p c_wchar_p"), "keep what it points to"
)

describe.unpicklable_variable("os.environ", Handle("the environment", remedy="keep `dict(os.environ)`"))
knowledge.HANDLES["sys.modules"] = Handle("the table of modules", remedy="look it up in `sys` where it is used")


@describe.plain("types.MethodType")
def _bind(m: Machine, args: Args) -> Value:
    methods = [Bound(it, receiver) for it in args.get(0) if isinstance(it, Function) for receiver in args.get(1)]
    for method in methods:
        method.is_attached = True
    return tuple(methods)


@registry.function("copyreg.pickle")
@registry.function(each("multiprocessing.reduction", "register ForkingPickler.register"))
def _register_reducer(world: World, name: str, args: Args) -> Value:
    """It does for a class what a `__reduce__` of its own would."""
    for cls in args.get(0):
        if isinstance(cls, Class):
            world.m.store(cls, "__reduce__", args.get(1))
        elif isinstance(cls, External) and cls.name in knowledge.HANDLE_CLASSES:
            world.reduced_kinds.add(knowledge.HANDLE_CLASSES[cls.name])
    return NONE
