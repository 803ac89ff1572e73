"""OpenCV."""

from __future__ import annotations

from dllint.interpreter import containers
from dllint.interpreter.values import Args, Obj, Value
from dllint.libraries import describe, registry
from dllint.libraries.describe import each
from dllint.simulation import contents
from dllint.simulation.knowledge import Handle
from dllint.simulation.world import World

# Of the functions whose names begin as a factory's do, those that give an array.
_GIVING_ARRAYS = "createHanningWindow"
_CLASSES = """CascadeClassifier BFMatcher FlannBasedMatcher QRCodeDetector KalmanFilter FileStorage
    Subdiv2D UMat KeyPoint DMatch
    dnn.Net dnn.readNet dnn.readNetFromCaffe dnn.readNetFromONNX dnn.readNetFromTensorflow dnn.readNetFromDarknet
    aruco.getPredefinedDictionary aruco.ArucoDetector aruco.DetectorParameters"""

describe.handle("opencv", Handle("an OpenCV object", renewal="remake"), each("cv2", _CLASSES), is_file=False)
describe.handle(
    "video-capture",
    Handle(
        "an OpenCV video capture", True, renewal="restore", settings=r"set (?!.*CAP_PROP_POS)|grab", queries="isOpened"
    ),
    "cv2.VideoCapture",
)
describe.unpicklable("an OpenCV video writer", "cv2.VideoWriter")
describe.reads("array", "cv2.imread")
describe.converts("array", each("cv2", "resize cvtColor imdecode"))
describe.unrelated("cv2.setRNGSeed cv2.setNumThreads")


@registry.function("cv2.**")
def _factory(world: World, name: str, args: Args) -> Value:
    """OpenCV's algorithms are made by `cv2.SIFT_create()`, `cv2.SIFT.create()` or `cv2.createCLAHE()`."""
    last = name.rpartition(".")[2]
    is_factory = (last.startswith("create") or last.endswith("_create")) and last not in _GIVING_ARRAYS.split()
    return contents.open_handle(world, "opencv", name, args) if is_factory else ()


@registry.method("video-capture", "read retrieve")
def _frame(world: World, capture: Obj, name: str, args: Args) -> Value:
    contents.note_use(world, capture, args.site)
    frame = contents.read(world, "array", name, args.replacing([], {}), capture)
    return (containers.sequence(world.m, "tuple", [world.m.unknown((capture,), kind="test"), frame], args.site),)
