"""Other formats: XML, JSON lines, MessagePack, other picklers, compressed files, workbooks and safetensors."""

from __future__ import annotations

from dllint.interpreter.values import Args, Value, constants
from dllint.libraries import describe, registry
from dllint.libraries.describe import each, gives
from dllint.simulation import contents, knowledge
from dllint.simulation.knowledge import Handle
from dllint.simulation.world import World

_WHERE_USED = "make it where it is used"
describe.unpicklable(
    "an lxml element",
    each("lxml.etree", "parse fromstring XML HTML Element SubElement ElementTree")
    + " lxml.html.parse lxml.html.fromstring",
    "keep the text or the values that you need of it",
    parts="getroot",
)
describe.tool("an lxml parser or query", each("lxml.etree", "XMLParser HTMLParser XPath XSLT"))
describe.unpicklable("a MessagePack packer or unpacker", "msgpack.Packer msgpack.Unpacker", _WHERE_USED)
describe.tool("a Zstandard compressor or decompressor", "zstandard.ZstdCompressor zstandard.ZstdDecompressor")
describe.opens("file", "lz4.frame.open")
describe.reader("an open file", "zstandard.open smart_open.open")
describe.tool("a Jinja template", "jinja2.Template")
describe.reader("an open safetensors file", "safetensors.safe_open safetensors.torch.safe_open", parts="get_slice")
describe.handle(
    "json-lines",
    Handle("an open JSON lines file", True, gives("records", "read iter __iter__"), renewal="reopen"),
    "jsonlines.open",
)
_UNPICKLERS = "six.moves.cPickle.load dill.load cloudpickle.load pickle5.load"
knowledge.PICKLE_READERS.update(_UNPICKLERS.split())
describe.reads("records", _UNPICKLERS)
_WORKBOOK = describe.reader("an open workbook", "pandas.ExcelFile", parts="active __getitem__")


@registry.function("openpyxl.load_workbook")
def _workbook(world: World, name: str, args: Args) -> Value:
    is_lazy = constants(args.get(1, "read_only")) == [True]
    return contents.open_handle(world, _WORKBOOK, name, args) if is_lazy else ()
