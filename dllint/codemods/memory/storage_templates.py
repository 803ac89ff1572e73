"""The helper modules that the fixes for data held in memory write into a project. Each fits on one screen."""

_KEEP = """

    def _keep(owner, file):
        if not os.path.isdir("/proc/self/fd"):
            weakref.finalize(owner, os.remove, file.name)
            return file.name
        # A file without a name goes with its process, even one that is killed.
        os.remove(file.name)
        descriptor = os.dup(file.fileno())
        weakref.finalize(owner, os.close, descriptor)
        return os.path.join(os.path.realpath("/proc/self/fd"), str(descriptor))
    """

DISK_LIST = (
    '''
    """Read-only containers in a temporary file, so that DataLoader workers do not each get a copy."""

    import os
    import pickle
    import tempfile
    import weakref
    from array import array
    from collections import abc
    from multiprocessing.context import get_spawning_popen


    class DiskList(abc.Sequence):
        def __init__(self, items):
            self._ends = array("q", [0])
            with tempfile.NamedTemporaryFile(suffix=".samples", delete=False) as file:
                for item in items:
                    self._ends.append(self._ends[-1] + file.write(pickle.dumps(item)))
                self._path = _keep(self, file)

        def __len__(self):
            return len(self._ends) - 1

        def __getitem__(self, index):
            index = range(len(self))[index]
            if isinstance(index, range):
                return [self[each] for each in index]
            with open(self._path, "rb", buffering=0) as file:
                file.seek(self._ends[index])
                return pickle.loads(file.read(self._ends[index + 1] - self._ends[index]))

        def __reduce_ex__(self, protocol):
            # Workers share the file. A saved or copied list must outlive it.
            return super().__reduce_ex__(protocol) if get_spawning_popen() else (list, (self[:],))
    '''
    + _KEEP
)

DISK_DICT = """
    class DiskDict(abc.Mapping):
        def __init__(self, mapping):
            self._positions = {key: position for position, key in enumerate(mapping)}
            self._values = DiskList(mapping.values())
            self._default = getattr(mapping, "default_factory", None)

        def __len__(self):
            return len(self._positions)

        def __iter__(self):
            return iter(self._positions)

        def __contains__(self, key):
            return key in self._positions

        def __getitem__(self, key):
            return self._default() if self._default and key not in self else self._values[self._positions[key]]
    """

ON_DISK = """
    def on_disk(items):
        return DiskDict(items) if isinstance(items, abc.Mapping) else DiskList(items)
    """

COCO_ON_DISK = """
    def coco_on_disk(coco):
        moved = type(coco)()
        moved.cats, moved.catToImgs = coco.cats, coco.catToImgs
        moved.anns, moved.imgs, moved.imgToAnns = map(DiskDict, (coco.anns, coco.imgs, coco.imgToAnns))
        bulk = {"annotations", "images"}
        moved.dataset = {key: DiskList(part) if key in bulk else part for key, part in coco.dataset.items()}
        return moved
    """

SHARED_ARRAY = (
    '''
    """An array that spawned DataLoader workers map from a file, so that they do not each get a copy."""

    import os
    import tempfile
    import weakref
    from multiprocessing.context import get_spawning_popen

    import numpy as np


    class SharedArray(np.ndarray):
        _path = None

        def __new__(cls, array):
            is_plain = type(array) in (np.ndarray, np.memmap) and not array.dtype.hasobject
            return array.view(cls) if is_plain else array

        def __getitem__(self, index):
            return np.asarray(self)[index]

        def __array_wrap__(self, result, *_):  # So that sum() gives a plain number.
            return np.asarray(result)[()]

        def __reduce_ex__(self, protocol):
            if get_spawning_popen() is None:  # A saved array must outlive the file.
                return np.asarray(self).__reduce_ex__(protocol)
            whole = self
            while isinstance(whole.base, np.ndarray):
                whole = whole.base
            if getattr(whole, "mode", None) == "r" and self.flags.c_contiguous:  # It is in a file already.
                offset = whole.offset + self.ctypes.data - whole.ctypes.data
                return np.memmap, (whole.filename, self.dtype, "r", offset, self.shape)
            if self._path is None:
                with tempfile.NamedTemporaryFile(suffix=".npy", delete=False) as file:
                    np.save(file, self)
                    self._path = _keep(self, file)
            return np.load, (self._path, "c")
    '''
    + _KEEP
)
