"""What every program here is wired from. `Crop`, `Blur`, `Pad`, `Scans` and `Head` each hold a lambda."""

from torch.utils.data import Dataset


class Plain:
    def __call__(self, value):
        return value


class Crop:
    def __init__(self, size=2):
        self.cut = lambda value: value % size

    def __call__(self, value):
        return self.cut(value)


class Blur:
    def __init__(self, radius=1):
        self.smooth = lambda value: value + radius

    def __call__(self, value):
        return self.smooth(value)


class Chain:
    def __init__(self, steps):
        self.steps = steps

    def __call__(self, value):
        for step in self.steps:
            value = step(value)
        return value


class Pad:
    def __init__(self, fill=0):
        self.pad = lambda batch: [*batch, fill]

    def __call__(self, batch):
        return self.pad(batch)


class Items(Dataset):
    def __init__(self, transform=None, size=4):
        self.transform, self.size = transform, size

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        return self.transform(index) if self.transform else index


class Scans(Items):
    def __init__(self, transform=None, size=4):
        super().__init__(transform, size)
        self.scale = lambda value: value * 2


class Head:
    """Stands for a model, which stays in the parent."""

    def __init__(self, width=1):
        self.activate = lambda value: value * width
