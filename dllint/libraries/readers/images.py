"""Scientific images and documents: TIFF, whole slides, MRC, FITS, SimpleITK and PDF."""

from __future__ import annotations

from dllint.interpreter.values import Args, Value
from dllint.libraries import describe, registry
from dllint.simulation import contents
from dllint.simulation.knowledge import Handle
from dllint.simulation.world import World

describe.reader(
    "an open TIFF file", "tifffile.TiffFile", parts="pages series __getitem__", reads="asarray", shares_offset=True
)
describe.unpicklable("a TIFF writer", "tifffile.TiffWriter")
describe.handle(
    "slide",
    Handle("an open whole-slide image", renewal="restore", queries="read_region|get_"),
    "openslide.OpenSlide openslide.open_slide",
)
describe.opens("slide", "openslide.deepzoom.DeepZoomGenerator")
describe.reader("an open MRC file", "mrcfile.open mrcfile.mmap")
describe.reader("an open FITS file", "astropy.io.fits.open")
describe.reader("an open PDF", "pymupdf.open pymupdf.Document fitz.open fitz.Document", parts="__getitem__ load_page")
describe.reader("an open PDF", "pypdfium2.PdfDocument", parts="__getitem__ get_page")

_SIMPLE_ITK = describe.tool("a SimpleITK reader or filter", "SimpleITK.ImageFileReader SimpleITK.ImageSeriesReader")


@registry.function("SimpleITK.*")
def _filter(world: World, name: str, args: Args) -> Value:
    return contents.open_handle(world, _SIMPLE_ITK, name, args) if name.endswith(("Filter", "Writer")) else ()
