"""The helper modules that the fixes for data held in memory write into a project."""

PACKED = '''
    """Read-only containers that DataLoader workers can share.

    Each worker ends up with its own copy of a list of Python objects, but they all share one tensor.
    """

    import pickle
    from array import array
    from collections.abc import Mapping, Sequence

    import torch


    class PackedList(Sequence):
        """Keeps its items pickled in one tensor. Each read gives a new copy of the item."""

        def __init__(self, items):
            buffer, ends = bytearray(b"-"), array("q", [1])  # a tensor's buffer cannot be empty
            for item in items:
                buffer += pickle.dumps(item, pickle.HIGHEST_PROTOCOL)
                ends.append(len(buffer))
            self._buffer = torch.frombuffer(buffer, dtype=torch.uint8)
            self._ends = torch.frombuffer(ends, dtype=torch.int64)

        def __len__(self):
            return len(self._ends) - 1

        def __getitem__(self, index):
            index = range(len(self))[index]
            if isinstance(index, range):
                return [self[each] for each in index]
            start, end = self._ends.numpy()[index : index + 2]
            return pickle.loads(self._buffer.numpy()[start:end])


    class PackedDict(Mapping):
        """Keeps its values in a PackedList."""

        def __init__(self, mapping):
            self._positions = {key: position for position, key in enumerate(mapping)}
            self._values = PackedList(mapping.values())
            self._default = getattr(mapping, "default_factory", None)

        def __len__(self):
            return len(self._positions)

        def __iter__(self):
            return iter(self._positions)

        def __contains__(self, key):
            return key in self._positions

        def __getitem__(self, key):
            if self._default is not None and key not in self:
                return self._default()
            return self._values[self._positions[key]]

        def get(self, key, default=None):
            return self[key] if key in self else default


    def pack(items):
        return PackedDict(items) if isinstance(items, Mapping) else PackedList(items)
    '''

PACKED_COCO = '''
    def pack_coco(coco):
        """A COCO object that answers the same queries from packed annotations."""
        packed = type(coco)()
        packed.cats, packed.catToImgs = coco.cats, coco.catToImgs
        packed.anns, packed.imgs = PackedDict(coco.anns), PackedDict(coco.imgs)
        packed.imgToAnns = PackedDict(coco.imgToAnns)
        packed.dataset = dict(coco.dataset)
        for key in {"annotations", "images"} & set(coco.dataset):
            packed.dataset[key] = PackedList(coco.dataset[key])
        return packed
    '''

PACKED_TABLE = '''
    class PackedTable:
        """Gives single rows and cells of a DataFrame, as it would."""

        def __init__(self, table):
            self.columns, self.index, self.shape = table.columns, table.index, table.shape
            self._row_dtype = table.iloc[0].dtype if len(table) else object
            self._rows = PackedList(zip(*(column.array for _, column in table.items())))

        def __len__(self):
            return len(self._rows)

        def __getitem__(self, name):
            column = self.columns.get_loc(name)
            by_label = _Lookup(lambda label: self._rows[self.index.get_loc(label)][column])
            by_label.iloc = _Lookup(lambda position: self._rows[position][column])
            return by_label

        @property
        def iloc(self):
            return _Lookup(self._take)

        @property
        def loc(self):
            return _Lookup(lambda label, *name: self._take(self.index.get_loc(label), *map(self.columns.get_loc, name)))

        def _take(self, position, column=None):
            from pandas import Series

            if column is not None:
                return self._rows[position][column]
            return Series(self._rows[position], self.columns, self._row_dtype, self.index[position])


    class _Lookup:
        def __init__(self, find):
            self._find = find

        def __getitem__(self, key):
            return self._find(*key) if isinstance(key, tuple) else self._find(key)
    '''

MAPPED = '''
    """Sends arrays to DataLoader workers through a temporary file, which all of them map copy-on-write.

    Without fork, each worker would get its own pickled copy.
    """

    import contextlib
    import hashlib
    import io
    import mmap
    import os
    import pickle
    import tempfile
    import weakref
    from multiprocessing.context import get_spawning_popen

    import numpy as np

    _ALIGNMENT = 64
    _files = {}


    def mapped_in_workers(owner, name):
        """For `__getstate__`: what to pickle in place of an attribute that holds arrays."""
        value = getattr(owner, name, None)
        if get_spawning_popen() is None:  # an ordinary pickle must outlive the file
            return value
        stream, buffers, digest = io.BytesIO(), [], hashlib.sha256()
        _Pickler(stream, protocol=5, buffer_callback=buffers.append).dump(value)
        views = [buffer.raw() for buffer in buffers]
        if not any(map(len, views)):
            return value
        for view in (stream.getbuffer(), *views):
            digest.update(view)
        key = id(owner), name
        if key not in _files:
            weakref.finalize(owner, _files.pop, key, None)
        if key not in _files or _files[key].digest != digest.digest():
            _files[key] = _File(stream.getvalue(), views, digest.digest())
        return _files[key]


    class _Pickler(pickle.Pickler):
        def reducer_override(self, value):
            if type(value) in (np.ndarray, np.memmap) and not value.dtype.hasobject:
                return np.require(value, requirements="CEW").__reduce_ex__(5)  # only such arrays go out of band
            return NotImplemented


    class _File:
        def __init__(self, skeleton, views, digest):
            self.skeleton, self.spans, self.digest = skeleton, [], digest
            descriptor, self.path = tempfile.mkstemp(suffix=".arrays")
            weakref.finalize(self, _remove, self.path, os.getpid())
            with open(descriptor, "wb") as file:
                for view in views:
                    file.write(bytes(-file.tell() % _ALIGNMENT))
                    self.spans.append((file.tell(), file.tell() + len(view)))
                    file.write(view)

        def __reduce__(self):
            return _load, (self.path, self.skeleton, self.spans)


    def _load(path, skeleton, spans):
        with open(path, "rb") as file:
            memory = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        return pickle.loads(skeleton, buffers=[memory[start:end] for start, end in spans])


    def _remove(path, owner_pid):
        if os.getpid() == owner_pid:
            with contextlib.suppress(OSError):
                os.remove(path)
    '''
