"""Pillow."""

from __future__ import annotations

from dllint.interpreter.values import Args, Obj, Value, tags_of
from dllint.libraries import describe, registry
from dllint.libraries.describe import each, gives
from dllint.simulation import contents, knowledge
from dllint.simulation.knowledge import Data, Handle
from dllint.simulation.world import World

knowledge.SUBMODULES.update(each("PIL", "Image ImageDraw ImageEnhance ImageFilter ImageOps").split())

knowledge.PICKLABLE_LIBRARIES.add("PIL")
describe.data("image", Data("images", False, gives("image", "convert resize rotate crop copy transpose")))
describe.reads("image", "PIL.Image.open")
describe.converts("image", "PIL.Image.fromarray")
describe.unpicklable("a Pillow drawing context", "PIL.ImageDraw.Draw PIL.ImageDraw.ImageDraw", "keep the image")
describe.tool("a colour profile", "PIL.ImageCms.createProfile")
describe.handle(
    "pixels", Handle("a view of an image's pixels", remedy="keep the image, or an array of it"), is_file=False
)
describe.setting("PIL.ImageFile.LOAD_TRUNCATED_IMAGES", "workers refuse a truncated image", "False", "PIL.Image.open")
describe.setting("PIL.Image.MAX_IMAGE_PIXELS", "workers keep Pillow's own limit", "", "PIL.Image.open")
describe.plain("PIL.Image.new")(lambda m, args: (m.obj("image", args.site, tags_of(*args.values())),))


@registry.method("image", "load getdata")
def _pixels(world: World, image: Obj, name: str, args: Args) -> Value:
    return contents.open_handle(world, "pixels", name, args.replacing([(image,)]))
