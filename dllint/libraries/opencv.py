"""OpenCV."""

from __future__ import annotations

from dllint.libraries import describe
from dllint.libraries.describe import each
from dllint.simulation.knowledge import Handle

_MAKERS = "createCLAHE VideoCapture CascadeClassifier BFMatcher SIFT_create ORB_create xfeatures2d.SIFT_create"

describe.handle("opencv", Handle("an OpenCV object"), each("cv2", _MAKERS), is_file=False)
describe.reads("array", "cv2.imread")
describe.converts("array", each("cv2", "resize cvtColor imdecode"))
describe.unrelated("cv2.setRNGSeed cv2.setNumThreads")
