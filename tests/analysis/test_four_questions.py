"""The facts on which the rules stand."""

import pytest
from analysis.sketches import analyse, global_of, shown

from dllint.analysis.queries import retention
from dllint.interpreter.values import Function
from dllint.simulation import batches, sending

EVERY = "fork spawn forkserver"


def only_loader(sketch, **settings):
    (loader,) = analyse(sketch, **settings).loaders()
    return loader


# Which loaders may have workers, and under which start methods?


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("", "none"),
        ("num_workers=0", "none"),
        ("num_workers=min(0, count())", "none"),
        ("num_workers=2 if DEBUG else 0", "none"),
        ("**{'batch_size': 2}", "none"),
        ("num_workers=1", "one"),
        ("num_workers=1 if test() else 0", "one"),
        ("1, False, None, None, 4", "several"),
        ("num_workers=os.cpu_count()", "several"),
        ("num_workers=args.workers", "several"),
        ("num_workers=config().workers", "several"),
        ("**config()", "several"),
    ],
)
def test_worker_counts(arguments, expected):
    flags = (
        "parser = argparse.ArgumentParser()\nparser.add_argument('--workers', default=0)\nargs = parser.parse_args()"
    )
    loader = only_loader(f"{flags}\nDEBUG = False\nDataLoader(Base(), {arguments})")
    assert ["none", "one", "several"][loader.count.may_be_positive + loader.count.may_be_several] == expected
    assert (loader.work is None) == (expected == "none")
    assert loader.note == ("with --workers" if "args." in arguments else "")


@pytest.mark.parametrize(
    ("before", "context", "assumed", "expected"),
    [
        ("", "None", EVERY, EVERY),
        ("", "None", "fork", "fork"),
        ("", "'spawn'", "fork", "spawn"),
        ("", "mp.get_context('fork')", EVERY, "fork"),
        ("", "choose()", EVERY, EVERY),
        ("mp.set_start_method('fork')", "None", EVERY, "fork"),
        ("mp.set_start_method('fork')", "'spawn'", EVERY, "spawn"),
        ("if test(): mp.set_start_method('spawn')", "None", "fork", "fork spawn"),
        ("if mp.get_start_method(True) is None: mp.set_start_method('fork')", "None", EVERY, "fork"),
        ("import setup", "None", EVERY, "forkserver"),
    ],
)
def test_start_methods(before, context, assumed, expected):
    setup = "# file: setup.py\nmp.set_start_method('forkserver')"
    sketch = f"{before}\nTRAIN(Base(), multiprocessing_context={context})\n{setup}"
    assert only_loader(sketch, start_methods=tuple(assumed.split())).start_methods == tuple(expected.split())


def test_a_spawned_rank_spawns_its_workers():
    sketch = "def rank(number): iter(DataLoader(Base(), num_workers=2))\nif __name__ == '__main__': mp.spawn(rank)"
    assert only_loader(sketch, start_methods=("fork",)).start_methods == ("spawn",)


@pytest.mark.parametrize(
    ("use", "starts"),
    [("len(loader)", 0), ("tqdm(loader)", 0), ("enumerate(loader)", 1), ("[x for x in tqdm(zip(loader, other))]", 1)],
)
def test_what_starts_workers(use, starts):
    subclass = "class Own(DataLoader):\n    def __init__(self, data): super().__init__(data, num_workers=2)"
    loader = only_loader(f"from tqdm import tqdm\n{subclass}\nloader = Own(Base())\n{use}")
    assert (loader.label, loader.count.usual, len(loader.starts)) == ("Own", 2, starts)


def test_a_name_alone_makes_no_loader():
    assert not list(analyse("from lab import DataLoader\nDataLoader([1], num_workers=2)").loaders())


# Which objects are sent, and by what route?


def routes(loader):
    functions = (sent for sent in loader.sent if isinstance(sent.atom, Function) and sent.pickled)
    return [" > ".join(hop.label for hop in sending.route(sent)[:-1]) for sent in functions]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("Base(f)", ["Base.held"]),
        ("Base({'a': [(f,)]})", ["Base.held"]),
        ("Base(Holder(f))", ["Holder.kept > Base.held"]),
        ("Subset(Base(f), [0])", ["Base.held > Subset"]),
        ("random_split(Base(f), [1, 1])[0]", ["Base.held > Subset"]),
        ("Base() + Base(f)", ["Base.held > ConcatDataset"]),
        ("Base(), collate_fn=functools.partial(map, f)", ["collate_fn"]),
        ("Base(), worker_init_fn=Holder(f).method", ["Holder.kept > worker_init_fn"]),
        ("Base(), sampler=Holder(f), generator=Holder(f)", []),
        ("Base(Holder)", []),
    ],
)
def test_routes(arguments, expected):
    holder = (
        "class Holder:\n    def __init__(self, kept): self.kept, self.me = kept, self\n    def method(self, x): pass"
    )
    assert routes(only_loader(f"def f(x): pass\n{holder}\nTRAIN({arguments})")) == expected


@pytest.mark.parametrize(("change", "expected"), [("data.held = f", ["Base.held"]), ("data.held = None", [])])
def test_what_is_sent_is_decided_when_workers_start(change, expected):
    sketch = f"def f(x): pass\ndata = Base([f])\nloader = DataLoader(data, num_workers=2)\n{change}\niter(loader)"
    assert routes(only_loader(sketch)) == expected


@pytest.mark.parametrize(
    ("hook", "pickled"),
    [
        ("__getstate__(self): return self.__dict__", "a b"),
        ("__getstate__(self): state = self.__dict__.copy(); del state['a']; return state", "b"),
        ("__getstate__(self): state = dict(vars(self)); state.pop('a', None); return state", "b"),
        ("__getstate__(self): return {**self.__dict__, 'b': None}", "a"),
        ("__getstate__(self): return {k: v for k, v in self.__dict__.items() if k != 'a'}", "b"),
        ("__getstate__(self): return cloudpickle.dumps(self.__dict__)", ""),
        ("__reduce__(self): return Hooked, ()", ""),
    ],
)
def test_pickle_hooks(hook, pickled):
    start = "class Hooked(Base):\n    def __init__(self): self.a, self.b = lambda: 1, lambda: 2"
    loader = only_loader(f"{start}\n    def {hook}\nTRAIN(Hooked())")
    held = {sent.key: sent.pickled for sent in loader.sent if isinstance(sent.atom, Function)}
    assert held == {name: name in pickled for name in "ab"}


# Which code runs in a worker?

WORKERS = """
def helper(x): return x
def prepare(worker): pass
def collate(samples): return samples
def transform(x): return x
class Plain(Dataset):
    def __init__(self): self.count = 0
    def __len__(self): return 4
    def __getitem__(self, i):
        self.count = 1
        return helper(i)
    def __iter__(self): yield 1
class Batched(Plain):
    def __getitems__(self, indices): return indices
class Stream(IterableDataset):
    def __iter__(self): return self
    def __next__(self): return 1
from torchvision import datasets, transforms
data = {}
TRAIN(data, {})
"""


@pytest.mark.parametrize(
    ("dataset", "options", "expected"),
    [
        ("Plain()", "shuffle=True", "__getitem__ helper"),
        ("Plain()", "collate_fn=collate, worker_init_fn=prepare", "__getitem__ helper collate prepare"),
        ("Subset(ConcatDataset([Plain()]), [0])", "8", "__getitem__ helper"),
        ("Batched()", "8", "__getitems__"),
        ("Stream()", "8", "__iter__ __next__"),
        ("datasets.MNIST('r', transform=transforms.Compose([transform]))", "8", "transform"),
    ],
)
def test_worker_code(dataset, options, expected):
    work = only_loader(WORKERS.format(dataset, options)).work
    assert {site.node.name.id for site in work.functions} == set(expected.split())


def test_a_worker_changes_only_its_copy():
    loader = only_loader(WORKERS.format("Plain()", "8"))
    assert [(change.key, shown(change.value)) for change in loader.work.changes] == [("count", "1")]
    assert shown(loader.given["dataset"][0].fields["count"]) == "0"


def test_a_start_knows_whether_it_is_under_the_guard():
    sketch = "loader = DataLoader(Base())\ndef go(): iter(loader)\ngo()\nif __name__ == '__main__': go()"
    assert [start.path.guarded for start in only_loader(sketch).starts] == [False, True]


# What becomes of each batch?


@pytest.mark.parametrize(
    ("sample", "options", "batch", "tensors"),
    [
        ("i", "", "batch", 1),
        ("np.zeros(3), 'name'", "", "(batch, [*str])", 1),
        ("{'x': torch.ones(3), 'y': (i, 0.5)}", "", "{x=batch, y=(batch, batch)}", 3),
        ("[torch.ones(3) for _ in range(50)]", "", "[*batch]", 50),
        ("torch.ones(3), torch.ones(3)", "collate_fn=lambda samples: samples", "[*(batch, batch)]", 16),
        ("torch.ones(3)", "collate_fn=torch.stack", "batch", 1),
        ("decode(i)", "", "batch-part", 0),
    ],
)
def test_batch_shapes(sample, options, batch, tensors):
    dataset = f"class Data(Base):\n    def __getitem__(self, i): return {sample}"
    loader = only_loader(f"{dataset}\nbatch = next(iter(DataLoader(Data(), 8, num_workers=2, {options})))")
    assert shown(global_of(loader.run, "batch")) == batch
    assert batches.tensors_per_batch(loader, 8) == tensors


def test_a_kept_batch_is_traced_to_its_loader():
    sketch = """
        first, second, kept = DataLoader(Base(), num_workers=1), DataLoader(Base(), num_workers=2), []
        for a, b in zip(first, second): kept.append(b.numpy())
        """
    (found,) = retention.retained_batches(analyse(sketch))
    assert (found.loader.count.usual, shown(found.change.value)) == (2, "batch-array")
