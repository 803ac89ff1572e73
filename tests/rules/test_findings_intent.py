"""Code that looks like a hazard, and shows in some other way that it is none."""

import pytest
from analysis.sketches import check_marks, files_of, sketches
from support import lint

QUIET = """
## noise that is fixed for evaluation, after a file is opened lazily
class Noisy(Base):
    client = None
    def __getitem__(self, i):
        if self.client is None:
            self.client = connect()
        image = self.client.get(i)
        if self.held != "train":
            np.random.seed(0)
        return image + np.random.normal()
TRAIN(Noisy(input()))
## the same seed, set once in each worker
class Noisy(Base):
    client = None
    def __getitem__(self, i):
        if self.client is None:
            self.client = connect()
            np.random.seed(0)  # DLL602
        return np.random.normal()
TRAIN(Noisy())
## a field that is a tensor or something unknown
class Fields(Base):
    def __getitem__(self, i): return torch.ones(3) if self.held else lookup(i)
if __name__ == "__main__":
    kept = []
    for field in DataLoader(Fields(input()), num_workers=2): kept.append(field)
## an array with named fields is no archive
class Entries(Base):
    def __init__(self): self.entries = np.load(os.path.join(input(), "entries.npy"), mmap_mode="r")
    def __getitem__(self, i): return self.entries["label"][0]
TRAIN(Entries())
## the same code on a file that may be an archive
class Entries(Base):
    def __init__(self): self.entries = np.load(input())  # DLL203
    def __getitem__(self, i): return self.entries["label"][0]
TRAIN(Entries())
## a list of files, whose contents have many fields
class Scenes(Base):
    def __init__(self): self.split = json.load(open("train.json"))
    def __getitem__(self, i):
        with open(self.split[i], "rb") as file: scene = pickle.load(file)
        return [box["size"] for box in scene["boxes"]]
TRAIN(Scenes())
## a cache that the constructor fills
class Cached(Base):
    def __init__(self):
        self.cache = [None] * len(self.held)
        for i in range(len(self.held)): self.__getitem__(i)
    def __getitem__(self, i):
        if self.cache[i] is None: self.cache[i] = torch.ones(9) * i
        return self.cache[i]
TRAIN(Cached())
## a cache whose first entries the constructor fills
class Cached(Base):
    def __init__(self):
        self.cache = [None] * len(self.held)
        for i in range(int(input())): self.__getitem__(i)
    def __getitem__(self, i):
        if self.cache[i] is None: self.cache[i] = torch.ones(9) * i  # DLL302?
        return self.cache[i]
TRAIN(Cached())
## a function that is picked by the start of its name
def _augment_flip(x): return x
def report(x): return args
class Augmented(Base):
    def __getitem__(self, i): return self.held(i)
if __name__ == "__main__":
    args = input()
    for batch in DataLoader(Augmented(globals()["_augment_" + args]), num_workers=2): pass
## a record's class is not picked by an unknown name
# file: tools.py
Result = collections.namedtuple("Other", "a")
def flip(x): return x
# file: main.py
import tools
TRAIN(Base(getattr(tools, input())))
## a wrapper that is a stream only where what it wraps is one
class Mapped(IterableDataset):
    def __init__(self, data): self.data = data
    def __iter__(self): yield from range(9)
def wrap(data):
    is_stream = isinstance(data, IterableDataset)
    return Mapped(data) if is_stream else data
TRAIN(wrap(ConcatDataset([Base()]) if input() else Base()))
## a test that is kept in a variable narrows what it asked about
class Stream(IterableDataset):
    def __iter__(self): yield get_worker_info().id
def prepare(data):
    is_stream = isinstance(data, IterableDataset)
    if is_stream:
        DataLoader(data, num_workers=1)
if __name__ == "__main__": prepare(Base(lambda x: x) if input() else Stream())
## a stream over what an unknown function gives
class Mapped(IterableDataset):
    def __init__(self, data): self.data = data
    def __iter__(self): yield from self.data
MAKERS = {}
TRAIN(Mapped(MAKERS[input()]()))
## a loader that a test expects to be refused
import pytest
if __name__ == "__main__":
    with pytest.raises(TypeError):
        DataLoader(Base(), num_worker=0)
    with pytest.raises(KeyError):
        DataLoader(Base(), num_worker=0)  # DLL701
## an edit of one sample's array is no cache
import copy
class Points(Dataset):
    def __init__(self):
        self.records = []
        for line in open("a.txt"):
            self.records.append({"points": [np.array(it) for it in lookup(line)]})
    def __getitem__(self, i):
        points = copy.deepcopy(self.records[i])["points"]
        for n in range(len(points)):
            for row in range(len(points[0])):
                points[n][row, 0:2] = np.dot(np.eye(2), points[n][row, 0:2])
        return points
TRAIN(Points())
## a loop over several loaders takes each once
if __name__ == "__main__":
    data, loaders = Base(), []
    if input(): loaders.append(DataLoader(data, sampler=DistributedSampler(data)))
    iterators = [iter(loader) for loader in loaders]
## one field of a batch is a tensor, and another is kept
class Fields(Base):
    def __getitem__(self, i): return lookup(i)
if __name__ == "__main__":
    kept = []
    for images, captions in DataLoader(Fields(), num_workers=2):
        images.to("cuda")
        kept.append(captions)
## a name with a default picks only definitions like that one
# file: parts/collating.py
def stack(batch): return batch
def pad(batch): return batch
# file: main.py
from parts.collating import *
def report(batch): return started
if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--collate", default="stack")
    started = input()
    for batch in DataLoader(Base(), num_workers=2, collate_fn=globals()[parser.parse_args().collate]): pass
## a value that OmegaConf marks as missing is not a string
from omegaconf import OmegaConf
DataLoader(Base(), num_workers=OmegaConf.create({"workers": "???"}).get("workers", 1))
## a subclass of WebDataset divides itself
import webdataset as wds
class Mixed(wds.WebDataset):
    def __init__(self): super().__init__("a.tar")
TRAIN(Mixed().shuffle(10))
## a few batches are kept, counted by a range beside the loader
class Pictures(Base):
    def __getitem__(self, i): return torch.ones(3)
if __name__ == "__main__":
    few, many = [], []
    for _, batch in zip(range(8), DataLoader(Pictures(), num_workers=2)): few.append(batch)
    for _, batch in zip(range(8000), DataLoader(Pictures(), num_workers=2)): many.append(batch)  # DLL402?
## sets with no loader in sight, of which one is for validation
class NoiseValData(Dataset):
    def __init__(self, path): self.images = np.load(path)
    def __getitem__(self, i): return self.images[i][0]
class NoiseData(Dataset):
    def __init__(self, path): self.images = np.load(path)  # DLL301?
    def __getitem__(self, i): return self.images[i][0]
"""


@pytest.mark.parametrize("sketch", sketches(QUIET))
def test_only_what_is_marked_is_reported(sketch):
    check_marks(sketch)


@pytest.mark.parametrize(("in_code", "found"), [("", 0), (", timeout=5", 1)])
def test_an_option_beside_the_count_in_a_config_is_its_users_to_change(in_code, found):
    script = f"""
        import hydra
        @hydra.main(config_path=".", config_name="train")
        def main(cfg): DataLoader(Base(), **cfg.loader{in_code})
        if __name__ == "__main__": main()
    """
    config = {"train.yaml": "loader:\n  num_workers: 4\n  persistent_workers: true\n"}
    assert len(lint(files_of(script) | config, select=["DLL701"])) == found


@pytest.mark.parametrize(("persistent", "found"), [('options["PERSISTENT_WORKERS"]', 0), ("True", 1)])
def test_it_may_be_read_from_the_config_under_a_key_in_capitals(persistent, found):
    script = f"""
        import yaml
        options = yaml.safe_load(open("train.yaml"))
        DataLoader(Base(), num_workers=options["NUM_WORKERS"], persistent_workers={persistent})
    """
    config = {"train.yaml": "NUM_WORKERS: 4\nPERSISTENT_WORKERS: true\n"}
    assert len(lint(files_of(script) | config, select=["DLL701"])) == found


@pytest.mark.parametrize(("script", "found"), [("test.py", 0), ("run.py", 1)])
def test_a_script_that_evaluates_is_not_guessed_to_take_a_config_for_training(script, found):
    source = f"""
        # file: {script}
        import yaml
        parser = argparse.ArgumentParser()
        parser.add_argument("-opt")
        options = yaml.safe_load(open(parser.parse_args().opt))
        for batch in DataLoader(Base(), num_workers=options["num_workers"]): pass
    """
    configs = {"options/train/a.yml": "num_workers: 4\n", "options/test/a.yml": "num_workers: 0\n"}
    assert len(lint(files_of(source) | configs, select=["DLL101"])) == found


def test_a_loader_for_validation_is_not_one_that_trains_because_the_training_loop_draws_on_it():
    script = """
        class Noisy(Base):
            def __getitem__(self, i): return np.random.rand()
        if __name__ == "__main__":
            train_loader = DataLoader(Noisy(), num_workers=2)
            test_loader = DataLoader(Noisy(), num_workers=2)
            tests = iter(test_loader)
            for batch in train_loader:
                print(next(tests))
                batch.sum().backward()
    """
    files = files_of(script) | {"requirements.txt": "torch==1.7.1"}
    (finding,) = lint(files, select=["DLL602"])
    assert "train_loader" in files["main.py"].splitlines()[finding.location.row - 1]


@pytest.mark.parametrize(("start", "found"), [("channels:\n  - pytorch\n", 0), ("", 1)])
def test_a_conda_environment_pins_torch_under_any_name(start, found):
    environment = {"README.md": "", "fold.yml": f"{start}dependencies:\n  - pytorch=1.13.1\n"}
    files = files_of("DataLoader(Base(), prefetch_factor=2)") | environment
    assert len(lint(files, select=["DLL701"])) == found


@pytest.mark.parametrize(("check", "found"), [('assert "size" in options', 0), ("pass", 1)])
def test_arguments_are_not_judged_where_the_program_has_refused_its_config(check, found):
    script = f"""
        import yaml
        def size_in(options):
            {check}
            return options.get("size")
        def build(options): return DataLoader(Base(), size_in(options), drop_last=True)
        build(yaml.safe_load(open("part.yaml")))
    """
    assert len(lint(files_of(script) | {"part.yaml": "classes: 3\n"}, select=["DLL701"])) == found
