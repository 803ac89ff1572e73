"""What the rules on a loader's arguments and on CUDA report, and where they stay quiet."""

import pytest
from analysis.sketches import check_marks

CALL = """
parser = argparse.ArgumentParser()
parser.add_argument("--none", type=int, default=0)
parser.add_argument("--four", type=int, default=4)
parser.add_argument("--untyped", default=4)
args = parser.parse_args()
class Stream(IterableDataset): pass
def seed(worker): pass
def bare(): pass
data, order = Base(), torch.utils.data.SequentialSampler(Base())
DataLoader({}){}
"""
REJECTED = [
    "data, prefetch_factor=max(2, len(data) // 100)",
    *("data, prefetch_factor=2", "data, persistent_workers=True", "data, timeout=5"),
    *("data, multiprocessing_context='spawn'", "data, multiprocessing_context=mp.get_context('spawn')"),
    "data, num_workers=args.none, persistent_workers=True",
    "*[data, 8], **{'timeout': 5}",
    *(f"data, num_workers={count}" for count in ("-1", "None", "'2'", "os.cpu_count() / 2")),
    *(f"data, batch_size={size}" for size in ("0", "2.0", "True", "None, drop_last=True")),
    *("data, drop_last=1", "data, generator=42", "data, num_workers=2, prefetch_factor=0"),
    *("data, num_workers=2, multiprocessing_context=mp", "data, num_workers=2, multiprocessing_context='thread'"),
    *("data, 8, True, order", "Stream(), shuffle=True", "Stream(), sampler=order"),
    *(f"data, batch_sampler=order, {clash}" for clash in ("batch_size=8", "batch_size=None", "drop_last=True")),
    *(f"data, num_workers=2, worker_init_fn={init}" for init in ("bare", "42", "torch.manual_seed(0)")),
]
DOUBTFUL = [
    "data, num_workers=args.four, persistent_workers=True",
    "data, num_workers=args.untyped",
    "data, num_workers=2, worker_init_fn=seed(0)",
    "data, shuffle=True, sampler=order if args.four else None",
]
ACCEPTED = [
    "data, num_workers=2, prefetch_factor=2, persistent_workers=True, timeout=5, worker_init_fn=seed",
    "data, num_workers=args.none, persistent_workers=args.none > 0",
    "data, num_workers=args.none, prefetch_factor=2 if args.none else None",
    "data, num_workers=args.none, **({'prefetch_factor': 2} if args.none else {})",
    *("data, num_workers=int(args.untyped)", "data, num_workers=os.cpu_count() // 2"),
    *("data, shuffle=False, sampler=order", "data, shuffle=True, sampler=None", "Stream(), shuffle=False"),
    *("data, batch_size=1, batch_sampler=order", "data, worker_init_fn=bare"),
    "data, num_workers=2, worker_init_fn=np.random.seed(0)",
    "data, num_workers=2, worker_init_fn=data.__getitem__",
]
MARKS = dict.fromkeys(REJECTED, "  # DLL701") | dict.fromkeys(DOUBTFUL, "  # DLL701?") | dict.fromkeys(ACCEPTED, "")

WORKER = """
class Moving(Base):
    def __getitem__(self, i):
        x = torch.zeros(3)
        {}
TRAIN(Moving(){})
"""


@pytest.mark.parametrize("arguments", MARKS)
def test_arguments(arguments):
    check_marks(CALL.format(arguments, MARKS[arguments]))


@pytest.mark.parametrize("change", ["batch_size = 8  # DLL701", "num_workers = 2  # DLL701", "collate_fn = list"])
def test_assignments_to_a_loader(change):
    check_marks(f"loader = DataLoader(Base())\nloader.{change}")


@pytest.mark.parametrize(
    "statement",
    [
        "return x.cuda()  # DLL702",
        "return x.to(torch.device('cuda:0'))  # DLL702",
        "return torch.ones(3, device='cuda')  # DLL702",
        "return torch.cuda.FloatTensor(3)  # DLL702",
        "return x.to('cpu'), x.to(x.device), torch.device('cuda')",
        "if x.is_cuda: return torch.ones(3).cuda()",
    ],
)
def test_cuda_in_a_worker(statement):
    check_marks(WORKER.format(statement, ""))


@pytest.mark.parametrize("options", [", multiprocessing_context='spawn'", ", num_workers=0"])
def test_cuda_without_fork(options):
    check_marks(WORKER.format("return x.cuda()", options))


@pytest.mark.parametrize(
    ("sample", "options", "mark"),
    [("i", "", "# DLL702"), ("torch.from_numpy(np.ones(3))", "", ""), ("i", ", collate_fn=list", "")],
)
def test_collating_on_the_default_device(sample, options, mark):
    check_marks(f"""
        torch.set_default_tensor_type("torch.cuda.FloatTensor")  {mark}
        class D(Base):
            def __getitem__(self, i): return {sample}
        TRAIN(D(){options})
    """)


def test_torch_collates_numbers_and_arrays_on_the_default_device():
    numpy, torch = pytest.importorskip("numpy"), pytest.importorskip("torch")
    samples = [1, numpy.ones(2), torch.ones(2)]
    with torch.device("meta"):
        assert [torch.utils.data.default_collate([it]).device.type for it in samples] == ["meta", "meta", "cpu"]
