"""DLL701: once it is fixed, torch accepts the arguments, and the loaders that worked are as they were."""

import pytest
from forked_runs import assert_cured, fixed, program, refusal, run
from support import fix

FLAG = 'parser = argparse.ArgumentParser()\nparser.add_argument("--jobs", type=int, default=0)\n'
FLAG += "args = parser.parse_args([])\n"
STREAM = "class Stream(IterableDataset):\n    def __iter__(self):\n        return iter(range(4))"
SAMPLER = "sampler = torch.utils.data.SequentialSampler(range(4))\n"
TOTAL = "\nprint(sum(int(batch.sum()) for batch in loader))"

REPAIRS = {
    "misspelt": ("loader = DataLoader(range(4), batchsize=2)", "batch_size=2"),
    "persistent": (FLAG + "loader = DataLoader(range(4), num_workers=args.jobs, persistent_workers=True)", "jobs > 0"),
    "prefetch": (
        FLAG + "loader = DataLoader(range(4), num_workers=args.jobs, prefetch_factor=4, persistent_workers=True)",
        "prefetch_factor=4 if args.jobs > 0 else None",
    ),
    "prefetch for an older torch": (
        FLAG + "loader = DataLoader(range(4), num_workers=args.jobs, prefetch_factor=20 if args.jobs else 2)",
        '{"prefetch_factor": 20} if args.jobs > 0 else {}',
    ),
    "default prefetch": (FLAG + "loader = DataLoader(range(4), num_workers=args.jobs, prefetch_factor=2)", "jobs)"),
    "context": (
        FLAG + 'loader = DataLoader(range(4), num_workers=args.jobs, multiprocessing_context="spawn")',
        '"spawn" if args.jobs > 0 else None',
    ),
    "handed on": (
        FLAG + "def build(jobs, **options):\n    return DataLoader(range(4), num_workers=jobs, **options)\n"
        "loader = build(args.jobs, persistent_workers=True)",
        'options.pop("persistent_workers", None)',
    ),
    "positional timeout": (
        "loader = DataLoader(range(4), 1, False, None, None, 0, None, False, False, 30, None)",
        "False, False, 0, None)",
    ),
    "dict": (
        FLAG + 'options = {"num_workers": args.jobs, "persistent_workers": True, "prefetch_factor": 3}\n'
        "loader = DataLoader(range(4), **options)",
        '"persistent_workers": args.jobs > 0',
    ),
    "dict without the count": (
        "options = dict(persistent_workers=True, timeout=9)\n" + FLAG + "loader = DataLoader(range(4), "
        "num_workers=args.jobs, **options)",
        'key not in ("persistent_workers", "timeout")',
    ),
    "dict item": (
        FLAG + 'options = dict(num_workers=args.jobs)\noptions["prefetch_factor"] = 3\n'
        "loader = DataLoader(range(4), **options)",
        "if args.jobs > 0:\n",
    ),
    "shared dict": (
        'options = {"persistent_workers": True}\nother = DataLoader(range(4), num_workers=1, **options)\n'
        "assert other.persistent_workers\nloader = DataLoader(range(4), **options)",
        "",
    ),
    "positional shuffle": (SAMPLER + "loader = DataLoader(range(4), 2, True, sampler)", "2, False, sampler)"),
    "optional sampler": (
        "ordered = len(os.getcwd()) > 0\n"
        "sampler = torch.utils.data.SequentialSampler(range(4)) if ordered else None\n"
        "loader = DataLoader(range(4), shuffle=True, sampler=sampler)",
        "shuffle=sampler is None",
    ),
    "batch sampler": (
        SAMPLER + "groups = BatchSampler(sampler, 2, False)\n"
        "loader = DataLoader(range(4), batch_size=2, shuffle=True, batch_sampler=groups, drop_last=True)",
        "DataLoader(range(4), batch_sampler=groups)",
    ),
    "shuffle in a shared dict": (
        SAMPLER + 'options = {"shuffle": True}\nother = DataLoader(range(4), **options)\n'
        "loader = DataLoader(range(4), sampler=sampler, **options)",
        '**{**options, "shuffle": False}',
    ),
    "untyped flag": (
        'parser = argparse.ArgumentParser()\nparser.add_argument("--jobs", default="1")\n'
        "loader = DataLoader(range(4), num_workers=parser.parse_args([]).jobs)",
        "int(parser.parse_args([]).jobs)",
    ),
    "float count": ("loader = DataLoader(range(4), num_workers=os.cpu_count() / os.cpu_count())", "int(os."),
    "drop_last": ("loader = DataLoader(range(4), drop_last=1)", "drop_last=True"),
    "generator": ("loader = DataLoader(range(4), shuffle=True, generator=7)", "torch.Generator().manual_seed(7)"),
    "module": (
        "multiprocessing.cpu_count()\n"
        "loader = DataLoader(range(4), num_workers=1, multiprocessing_context=multiprocessing)",
        "multiprocessing.get_context()",
    ),
    "called seeder": (
        "loader = DataLoader(range(4), num_workers=1, worker_init_fn=torch.manual_seed(0))",
        "    torch.manual_seed(0)\n    loader = DataLoader(range(4), num_workers=1)",
    ),
}


@pytest.mark.parametrize("shape", REPAIRS)
def test_torch_accepts_the_arguments(shape):
    body, expected = REPAIRS[shape]
    assert expected in assert_cured("DLL701", program("", body + TOTAL), "6")


@pytest.mark.parametrize(
    ("top", "call", "expected"),
    [
        ("def build(data, **options):\n    return DataLoader(data, **options)", "build(range(4), timeout=5)", "(4))"),
        (
            "def build(data, **options):\n    return DataLoader(data, persistent_workers=True, **options)",
            "build(range(4))",
            'options.get("num_workers", 0) > 0',
        ),
        (
            f"{STREAM}\n\n\ndef build(data):\n    return DataLoader(data, shuffle=True)",
            "[build(range(4)), build(Stream())][1]",
            "shuffle=not isinstance(data, IterableDataset)",
        ),
        (STREAM, "DataLoader(Stream(), shuffle=True)", "DataLoader(Stream())"),
        ("def ready():\n    pass", "DataLoader(range(4), num_workers=1, worker_init_fn=ready)", "(worker_id=None)"),
    ],
)
def test_it_follows_the_arguments_through_functions(top, call, expected):
    assert expected in assert_cured("DLL701", program(top, f"loader = {call}{TOTAL}"), "6")


@pytest.mark.parametrize(
    ("header", "call"), [("worker_id, word", "greet(0, 'hi')"), ("word", "greet('hi')"), ("", "greet()")]
)
def test_a_called_init_function_runs_in_the_worker(header, call):
    top = f"def greet({header}):\n    print('hi' if get_worker_info() else 'parent', flush=True)"
    text = program(top, f"loader = DataLoader(range(4), num_workers=1, worker_init_fn={call}){TOTAL}")
    assert_cured("DLL701", text, "hi\n6")


def test_the_options_still_apply_with_workers():
    body = REPAIRS["prefetch"][0] + "\nprint(loader.prefetch_factor, loader.persistent_workers)"
    after = fixed("DLL701", program("", body), unsafe_fixes=False)
    assert run(after.replace("parse_args([])", 'parse_args(["--jobs=1"])'))[0] == "4 True"


def test_it_does_not_guess_a_value():
    assert "not known" in refusal("DLL701", program("", "DataLoader(range(4), num_workers=-1)"))


def test_a_flag_without_a_type_is_converted_wherever_the_loader_needs_a_number():
    main = """
        parser = argparse.ArgumentParser()
        parser.add_argument("--workers", default=0)
        args = parser.parse_args()
        loader = DataLoader(range(4), num_workers=args.workers, persistent_workers=True)
        """
    assert "=int(args.workers), persistent_workers=int(args.workers) > 0" in fixed("DLL701", program("", main))


@pytest.mark.parametrize(
    ("pin", "factor", "is_left_out"),
    [("", "4", False), ("", "args.factor", True), ("torch>=2.1", "args.factor", False), ("torch==1.13", "4", True)],
)
def test_prefetching_becomes_none_only_where_no_old_torch_minds(pin, factor, is_left_out):
    body = f"""
        parser = argparse.ArgumentParser()
        parser.add_argument("--jobs", type=int, default=0)
        parser.add_argument("--factor", type=int, default=4)
        args = parser.parse_args()
        DataLoader(range(4), num_workers=args.jobs, prefetch_factor={factor})
    """
    after = fix({"main.py": program("", body), "requirements.txt": pin}, select=["DLL701"])["main.py"]
    assert ("**({" in after, "else None" in after) == (is_left_out, not is_left_out)


def test_a_condition_that_would_be_too_long_takes_a_second_line():
    margin = " " * len("training_rows = DataLoader(")
    call = f"DataLoader(range(4),\n{margin}num_workers=args.jobs,\n{margin}prefetch_factor=max(3, 4))"
    before = program("", f"{FLAG}training_rows = {call}\nprint(len(training_rows))")
    after = fixed("DLL701", before)
    assert max(map(len, set(after.splitlines()) - set(before.splitlines()))) <= 88
    assert run(after)[0] == "4"


def test_a_count_of_none_is_not_compared():
    text = program("", "DataLoader([1], num_workers=None, persistent_workers=True)")
    assert "> 0" not in fix({"main.py": text}, select=["DLL701"])["main.py"]
