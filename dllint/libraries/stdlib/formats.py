"""The standard library's parsers, compressors and hashes."""

from __future__ import annotations

import re
import warnings
from contextlib import suppress

from dllint.interpreter import bounds, strings
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import Args, Obj, Value, const, join
from dllint.libraries import describe, registry
from dllint.libraries.describe import each, gives
from dllint.simulation import contents
from dllint.simulation.knowledge import Handle
from dllint.simulation.world import World

_HASHES = (
    "new md5 sha1 sha224 sha256 sha384 sha512 sha3_224 sha3_256 sha3_384 sha3_512 shake_128 shake_256 blake2b blake2s"
)
_MATCHING = "match search fullmatch"
_BACKTRACKING = re.compile(r"[*+?{]")
_WHERE_USED = "make it where it is used"

describe.tool("a compiled struct format", "struct.Struct")
describe.tool("a JSON decoder", "json.JSONDecoder")
describe.tool("a CSV dialect", "csv.get_dialect")
describe.unpicklable("a hash object", each("hashlib", _HASHES) + " hmac.new hmac.HMAC", "keep its digest", parts="copy")
describe.unpicklable(
    "a compressor or decompressor",
    "zlib.compressobj zlib.decompressobj bz2.BZ2Compressor bz2.BZ2Decompressor "
    "lzma.LZMACompressor lzma.LZMADecompressor",
    _WHERE_USED,
)
describe.unpicklable("a pickler or unpickler", "pickle.Pickler pickle.Unpickler", _WHERE_USED)
describe.unpicklable(
    "an XML parser",
    each("xml.etree.ElementTree", "XMLParser XMLPullParser iterparse") + " xml.parsers.expat.ParserCreate",
    _WHERE_USED,
)
describe.opens("generator", "struct.iter_unpack")

describe.handle("match", Handle("the result of a regular expression's match", remedy="keep its groups"), is_file=False)
describe.opens("match", each("re", _MATCHING))
describe.handle(
    "pattern",
    Handle("a regular expression", gives=gives("match", _MATCHING), pickles=True),
    "re.compile",
    is_file=False,
)
# Unlike a match, the method that makes one can be pickled.
registry.attribute("pattern", _MATCHING)(lambda world, pattern, name: world.m.member(pattern, name))


@describe.plain("re.sub")
def _substitute(m: Machine, args: Args) -> Value:
    """Of constants, where the pattern repeats and branches too little to take long."""
    ways = strings.combinations(args.positional) if len(args.positional) == 3 and not args.keywords else None
    if not ways or any(len(_BACKTRACKING.findall(str(way[0]))) > 1 or "(" in str(way[0]) for way in ways):
        return ()
    with suppress(re.error), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        results = [re.sub(str(pattern), str(new), str(text)) for pattern, new, text in ways]
        if all(len(result) < bounds.LONGEST_STRING for result in results):
            return strings.placed_as(join(map(const, results)), args.get(2))
    return ()


@registry.function("re.finditer")
def _matches(world: World, name: str, args: Args) -> Value:
    return contents.generator(world, name, args, lambda: contents.open_handle(world, "match", name, args))


@registry.method("pattern", "finditer")
def _matches_of_pattern(world: World, pattern: Obj, name: str, args: Args) -> Value:
    return _matches(world, name, args)
