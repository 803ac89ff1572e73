"""Libraries of which dllint knows only that they read a file into an array."""

from __future__ import annotations

from dllint.interpreter.values import Args, Obj, Value
from dllint.libraries import describe, registry
from dllint.libraries.registry import LAST_RESORT
from dllint.simulation import contents, knowledge
from dllint.simulation.world import World

describe.reads("array", "tifffile.imread skimage.io.imread matplotlib.pyplot.imread scipy.misc.imread")
describe.reads("array", "imageio.imread imageio.v2.imread imageio.v3.imread")
describe.reads("array", "soundfile.read librosa.load scipy.io.wavfile.read scipy.io.loadmat")
_VOLUMES = "SimpleITK.GetArrayFromImage nrrd.read mrcfile.read"
describe.reads("array", _VOLUMES)
knowledge.VOLUME_READERS.update((*_VOLUMES.split(), "get_fdata"))


@registry.method(LAST_RESORT, "get_fdata")
def _nibabel_data(world: World, image: Obj, name: str, args: Args) -> Value:
    return contents.read(world, "array", name, args.replacing([(image,)]))
