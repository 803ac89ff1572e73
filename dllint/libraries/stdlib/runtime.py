"""The interpreter's own objects, and the standard library's that belong to one process."""

from __future__ import annotations

from dllint.libraries import describe, registry
from dllint.libraries.describe import each
from dllint.libraries.registry import LAST_RESORT
from dllint.simulation import contents, knowledge
from dllint.simulation.knowledge import Handle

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
