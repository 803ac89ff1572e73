"""How data gets into memory, and which operations keep it there."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple


class Data(NamedTuple):
    description: str
    # Whether it is made of Python objects, whose reference counts make forked workers copy their pages.
    objects: bool
    # The kind of what a method, an attribute, `__getitem__` or `__iter__` gives. Anything else is no longer the data.
    gives: Mapping[str, str]


def _keeping(kind: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), kind)


_ARRAY = _keeping("array", "astype reshape transpose copy squeeze view T swapaxes flatten ravel __getitem__ __iter__")
_FRAME = "dropna fillna reset_index set_index sample drop drop_duplicates sort_values query copy astype rename merge"

DATA: dict[str, Data] = {
    "array": Data("an array", False, _ARRAY | {"tolist": "records", "item": "records"}),
    "memmap": Data("a memory map", False, _ARRAY | _keeping("memmap", "reshape view T transpose __getitem__")),
    "image": Data("images", False, _keeping("image", "convert resize rotate crop copy transpose")),
    "tensor": Data("tensors", False, {"numpy": "array", "tolist": "records"}),
    "records": Data("records", True, _keeping("records", "get copy pop __getitem__ __iter__")),
    "lines": Data("lines of text", True, _keeping("text", "__getitem__ __iter__")),
    "text": Data(
        "text",
        True,
        _keeping("text", "strip rstrip lstrip lower upper replace decode") | _keeping("lines", "split splitlines"),
    ),
    "table": Data(
        "a table",
        False,
        _keeping("table", f"{_FRAME} __getitem__ values to_numpy")
        | _keeping("records", "tolist to_list to_dict iterrows itertuples"),
    ),
    "coco": Data("the COCO annotations", True, _keeping("records", "anns imgToAnns dataset loadAnns")),
}
# Attributes through which a table is indexed.
INDEXERS = frozenset({"iloc", "loc", "at", "iat"})
# Attributes that many samples have in common.
DESCRIPTIONS = frozenset({"device", "dtype", "shape", "size", "ndim"})
# Tensor methods whose result is no tensor.
NOT_TENSORS = frozenset({"item", "size", "dim", "numel", "shape", "dtype", "device", "__len__"})
TEXT_METHODS = frozenset({"split", "lower", "upper", "strip", "count", "encode", "replace", "startswith"})

PICKLE_READERS = frozenset({"pickle.load", "_pickle.load", "cPickle.load", "joblib.load"})
READERS: dict[str, str] = {
    **_keeping("array", "numpy.load numpy.loadtxt numpy.genfromtxt numpy.fromfile tifffile.imread"),
    **_keeping("array", "soundfile.read librosa.load scipy.io.wavfile.read scipy.io.loadmat"),
    **_keeping("memmap", "numpy.memmap numpy.lib.format.open_memmap"),
    **_keeping("image", "PIL.Image.open"),
    **_keeping("array", "cv2.imread imageio.imread imageio.v2.imread imageio.v3.imread skimage.io.imread"),
    **_keeping("array", "matplotlib.pyplot.imread scipy.misc.imread mmcv.imread"),
    **_keeping("tensor", "torch.load torchvision.io.read_image torchvision.io.decode_image torchaudio.load"),
    **_keeping("records", "json.load ujson.load jsonlines.open"),
    **dict.fromkeys(sorted(PICKLE_READERS), "records"),
    **_keeping("records", "mmcv.load mmengine.load yaml.safe_load yaml.load"),
    **_keeping("array", "SimpleITK.GetArrayFromImage nrrd.read mrcfile.read"),
    **_keeping("table", "pandas.read_csv pandas.read_parquet pandas.read_json pandas.read_pickle pandas.read_table"),
    **_keeping("table", "pandas.read_feather pandas.read_hdf"),
    **_keeping("coco", "pycocotools.coco.COCO xtcocotools.coco.COCO lvis.LVIS"),
}
READING_METHODS = {"read_text": "text", "read_bytes": "text", "get_fdata": "array"}
# With one of these arguments a reader is lazy, or reads only a part.
PARTIAL_READS = frozenset({"chunksize", "iterator", "nrows", "max_rows", "mmap"})

# Functions that give their first argument's data in another form.
CONVERTERS: dict[str, str] = {
    **_keeping("array", "numpy.array numpy.asarray numpy.ascontiguousarray numpy.stack numpy.concatenate numpy.vstack"),
    **_keeping("array", "numpy.hstack numpy.transpose numpy.reshape numpy.squeeze numpy.expand_dims numpy.moveaxis"),
    **_keeping("array", "numpy.float32 numpy.uint8 numpy.frombuffer numpy.pad numpy.clip numpy.nan_to_num numpy.copy"),
    **_keeping("array", "cv2.resize cv2.cvtColor cv2.imdecode"),
    **_keeping("image", "PIL.Image.fromarray"),
    **_keeping("records", "json.loads ujson.loads orjson.loads pickle.loads ast.literal_eval"),
    **_keeping("table", "pandas.DataFrame pandas.concat"),
}
# Functions whose result has at least one dimension, unless they are given the shape `()`.
SHAPED = frozenset(
    f"{library}.{name}"
    for library in ("numpy", "torch")
    for name in "zeros ones full empty stack concatenate cat arange".split()
)
SPLITTERS = frozenset({"sklearn.model_selection.train_test_split"})
# Modules whose lower-case functions give tensors.
TENSOR_MODULES = frozenset({"torch", "torch.nn.functional", "torch.nn.utils.rnn", "torchvision.transforms.functional"})
NOT_TENSOR_FUNCTIONS = ("is_", "get_", "set_", "no_grad", "inference_mode", "save", "compile", "numel", "equal")

# What still holds a batch's shared memory.
BATCH_VIEWS = frozenset(
    "detach cpu view view_as squeeze unsqueeze contiguous data reshape flatten permute transpose t T narrow".split()
)
BATCH_VIEW_FUNCTIONS = {
    "numpy.asarray": "batch-array",
    **_keeping("batch", "torch.as_tensor torch.squeeze torch.unsqueeze torch.flatten torch.from_numpy"),
    "torch.autograd.Variable": "batch",
}
DEFAULT_COLLATE = frozenset({"torch.default_collate", "monai.list_data_collate"})
