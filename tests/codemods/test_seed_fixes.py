"""The fixes of DLL602, on real torch."""

import pytest
from holding_support import data, program, refusal, run_all
from support import fix

JITTER = """
class Jitter:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def __call__(self):
        return self.rng.random()
"""
SAMPLING = """
class Data(IterableDataset):
    def __iter__(self):
        rng = random.Random(3)
        for _ in range(4):
            yield rng.random()
"""
INIT = ", worker_init_fn=start"
REPEATING = {
    "two_in_a_subset": data(
        "self.steps = [Jitter(1), Jitter(2)]", "self.steps[i % 2]()", top=JITTER, dataset="Subset(Data(), range(8))"
    ),
    "beside_an_init_function": data(
        "self.rng = np.random.RandomState(0)", "self.rng.rand()", top="def start(_):\n    pass", options=INIT
    ),
    "torch_generator": data(
        "self.g = torch.Generator()\nself.g.manual_seed(1)", "torch.rand((), generator=self.g, dtype=torch.float64)"
    ),
    "class_attribute": data("pass", "self.rng.random()", "rng = random.Random(0)"),
    "set_from_outside": data(
        "self.rng = random.Random(0)",
        "self.rng.random()",
        top="def reset(dataset):\n    dataset.rng = random.Random(1)",
    ),
    "read_through_the_class": data("pass", "Data.rng.random()", "rng = np.random.default_rng(0)"),
    "in_a_partial": data(
        "self.draw = functools.partial(draw, rng=np.random.default_rng(0))",
        "self.draw()",
        top="def draw(rng):\n    return rng.random()",
    ),
    "two_in_a_dict": data(
        'self.rngs = {"a": np.random.RandomState(0), "b": np.random.RandomState(1)}',
        'self.rngs["a"].rand() + self.rngs["b"].rand()',
    ),
    "default_of_a_function": data(
        "pass",
        "draw()",
        top="def draw(g=torch.Generator()):\n    return torch.rand((), generator=g, dtype=torch.float64)",
    ),
    "module_level": data("pass", "RNG.random()", top="RNG = np.random.default_rng(0)"),
    "under_another_name": data("pass", "OWN.random()", top="RNG = np.random.default_rng(0)\nOWN = RNG"),
    "default_argument": data("self.draw = draw", "self.draw()", parameters=", draw=random.random"),
    "fixed_seed": data("pass", "np.random.rand()", top="def start(_):\n    np.random.seed(42)", options=INIT),
    "one_seed_for_several_generators": data(
        "pass",
        "random.random() + np.random.rand()",
        options=INIT,
        top="def start(worker_id, base=7):\n    random.seed(base + worker_id)\n    np.random.seed(base + worker_id)",
    ),
    "shared_helper": data(
        "seed_all(1)",
        "random.random()",
        options=INIT,
        top="def seed_all(seed):\n    random.seed(seed)\n    torch.manual_seed(seed)\n\n\n"
        "def start(worker_id):\n    seed_all(7 + worker_id)",
    ),
    "init_function_that_the_parent_calls": data(
        "start(1)",
        "random.random() + np.random.rand()",
        options=INIT,
        top="def start(seed):\n    random.seed(seed)\n    np.random.seed(seed)",
    ),
    "per_call": data("pass", "np.random.default_rng(get_worker_info().seed).random()"),
    "unseeded_per_call": data("pass", "torch.rand((), generator=torch.Generator(), dtype=torch.float64)"),
    "persistent_stream": program(SAMPLING, options=", persistent_workers=True"),
    "parent_seed": data("pass", "random.random()", each_epoch="torch.manual_seed(0)"),
}


@pytest.fixture(scope="module")
def repeating(tmp_path_factory):
    return run_all(tmp_path_factory.mktemp("seeds"), REPEATING, ["DLL602", "DLL203"], ["forkserver", "fork"])


@pytest.mark.parametrize("name", REPEATING)
def test_no_two_draws_are_the_same(repeating, name):
    text, _, after = repeating[name]
    assert text != REPEATING[name]
    assert [len(set(draws)) if isinstance(draws, list) else draws for draws in after] == [16, 16], text


@pytest.mark.parametrize(
    "name", ["two_in_a_subset", "torch_generator", "module_level", "in_a_partial", "persistent_stream"]
)
def test_draws_without_workers_stay_the_same(name):
    results = []
    for text in (REPEATING[name], fix({"main.py": REPEATING[name]}, select=["DLL602", "DLL203"])["main.py"]):
        namespace = {"__name__": "program"}
        exec(text.replace("num_workers=2", "num_workers=0").replace(", persistent_workers=True", ""), namespace)
        results.append(namespace["main"]())
    assert results[0] == results[1]


def test_other_modules_read_a_global_generator_through_its_function():
    files = {
        "settings.py": "import numpy as np\n\nrng = np.random.default_rng(0)\n",
        "main.py": data("pass", "rng.random()", top="from settings import rng"),
    }
    fixed = fix(files, select=["DLL602"])
    assert "from settings import get_rng\n" in fixed["main.py"] and "get_rng().random()" in fixed["main.py"]


def test_readers_are_found_through_a_star_import():
    files = {
        "base.py": "import random\n\nrng = random.Random(0)\n",
        "derived.py": "from base import *\n\n\ndef draw():\n    return rng.random()\n",
        "main.py": data("pass", "settings.rng.random() + settings.draw()", top="import derived as settings"),
    }
    fixed = fix(files, select=["DLL602"])
    assert "settings.get_rng().random()" in fixed["main.py"] and "return get_rng().random()" in fixed["derived.py"]


def test_one_change_serves_every_generator_that_a_helper_seeds(repeating):
    assert repeating["init_function_that_the_parent_calls"][0].count("% 2**32") == 1


def test_the_reseeding_function_is_written_once(repeating):
    assert repeating["two_in_a_dict"][0].count("def _for_this_worker") == 1


def test_the_reseeding_function_also_serves_a_draw_that_stands_higher_up():
    top = "def draw(rngs):\n    return rngs[0].random()"
    init = "self.first = [random.Random(0)]; self.second = [random.Random(1)]"
    text = data(init, "self.first[0].random() + draw(self.second)", top=top)
    after = fix({"main.py": text}, select=["DLL602"])["main.py"]
    assert (after.count("def _for_this_worker"), after.count("_for_this_worker(")) == (1, 3)


@pytest.mark.parametrize("other", ["random.Random(i)", "random"])
def test_it_leaves_alone_a_draw_that_serves_other_generators(other):
    text = data("pass", f"draw() + draw({other})", top="def draw(rng=random.Random(0)):\n    return rng.random()")
    assert "the code that draws from it" in refusal(text, "DLL602")


def test_two_seeds_in_one_init_function_share_the_workers_info():
    main = """
        import random
        import numpy as np
        from torch.utils.data import DataLoader, Dataset
        SEED = 7
        class Noise(Dataset):
            def __len__(self): return 4
            def __getitem__(self, index): return random.random(), np.random.rand()
        def begin(worker_id):
            random.seed(SEED + worker_id)
            np.random.seed(SEED)
        if __name__ == "__main__":
            loader = DataLoader(Noise(), num_workers=2, worker_init_fn=begin)
            for epoch in range(2):
                print(list(loader))
    """
    after = fix({"main.py": main}, select=["DLL602"])["main.py"]
    assert after.count("get_worker_info()") == 1
    assert after.count("(SEED * worker.num_workers + worker.seed)") == 2
