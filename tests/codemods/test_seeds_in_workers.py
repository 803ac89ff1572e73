"""DLL602 where worker code seeds by its id, and where an old torch leaves numpy unseeded."""

import pytest
from forked_runs import assert_cured, program
from support import fix, lint


def test_a_workers_id_as_its_seed_becomes_that_workers_seed():
    text = program(
        """
        class Data(Dataset):
            is_seeded = False

            def __len__(self):
                return 4

            def __getitem__(self, index):
                if not self.is_seeded:
                    info = get_worker_info()
                    torch.manual_seed(info.id)
                    np.random.seed(info.id)
                    self.is_seeded = True
                return np.random.rand() + torch.rand(()).item()
        """,
        "loader, seen = DataLoader(Data(), num_workers=2), set()\n"
        "for epoch in range(2):\n    for batch in loader:\n        seen.add(batch.item())\nprint(len(seen))",
    )
    assert assert_cured("DLL602", text, "8").count("(info.seed % 2**32)") == 2


NOISY = "class Data(Dataset):\n    def __len__(self): return 4\n    def __getitem__(self, i): return np.random.rand()"


def on_old_torch(main):
    return {"main.py": program(NOISY, main), "requirements.txt": "torch==1.7.1\n"}


def test_loaders_of_one_file_share_the_function_that_seeds_numpy():
    loop = "for epoch in range(3):\n    for batch in DataLoader(Data(), num_workers=2):\n        print(batch)\n"
    after = fix(on_old_torch(loop * 2), select=["DLL602"])["main.py"]
    assert (after.count("def seed_numpy"), after.count("worker_init_fn=seed_numpy)")) == (1, 2)


@pytest.mark.parametrize(("step", "found"), [("print(batch)", 0), ("batch.sum().backward()", 1)])
def test_one_pass_on_an_old_torch_matters_only_in_training(step, found):
    files = on_old_torch(f"for batch in DataLoader(Data(), num_workers=2):\n    {step}")
    assert len(lint(files, select=["DLL602"])) == found


TWO_EPOCHS = (
    "loader, seen = DataLoader(Data(), num_workers=2, worker_init_fn=start), set()\n"
    "for epoch in range(2):\n    for batch in loader:\n        seen.add(batch.item())\nprint(len(seen))"
)


def test_a_seed_that_several_generators_get_is_changed_where_it_is_computed():
    start = "def start(worker):\n    seed = 7 + worker\n    np.random.seed(seed)\n    random.seed(seed)"
    after = assert_cured("DLL602", program(f"{NOISY}\n{start}", TWO_EPOCHS), "8")
    assert "    np.random.seed(seed)\n    random.seed(seed)\n" in after


def test_generators_that_are_seeded_alike_are_changed_alike():
    start = "def start(worker):\n    np.random.seed(worker)\n    random.seed(worker)"
    after = assert_cured("DLL602", program(f"{NOISY}\n{start}", TWO_EPOCHS), "8")
    assert after.count("random.seed(worker_seed)") == 2


def test_an_init_function_in_a_partial_comes_to_seed_numpy():
    start = "def begin(worker, name): print(name)\nstart = functools.partial(begin, name='a')"
    files = {"main.py": program(f"import functools\n{NOISY}\n{start}", TWO_EPOCHS), "requirements.txt": "torch==1.7.1"}
    assert "np.random.seed(torch.initial_seed()" in fix(files, select=["DLL602"])["main.py"]


def test_seeding_numpy_on_an_old_torch_leads_to_no_second_edit():
    noisy = NOISY.replace("np.random.rand()", "np.random.rand() + random.random()")
    files = {
        "main.py": program(f"{noisy}\ndef start(worker):\n    random.seed(7 + worker)", TWO_EPOCHS),
        "requirements.txt": "torch==1.7.1",
    }
    assert len(lint(files, select=["DLL602"])) == 1
    after = fix(files, select=["DLL602"])["main.py"]
    assert "np.random.seed(torch.initial_seed() % 2**32)\n    random.seed(7 + worker)\n" in after


@pytest.mark.parametrize(
    "seed",
    [
        "2 * rank + worker + 7",
        "own(2 * rank + worker)",
        "7 + rank",
        "rank + worker",
        "(rank, worker)",
        "[rank, worker]",
        "np.random.get_state()[1][0] + 2 * rank + worker",
    ],
)
def test_ranks_that_are_seeded_alike_keep_their_workers_apart(seed):
    top = f"""
        import functools

        class Noise(Dataset):
            def __len__(self):
                return 2

            def __getitem__(self, index):
                return np.random.rand()

        def own(number):
            return number + 7

        def start(worker, rank):
            np.random.seed({seed})

        def drawn(rank):
            torch.manual_seed(0)
            loader = DataLoader(Noise(), num_workers=2, worker_init_fn=functools.partial(start, rank=rank))
            numbers = set()
            for epoch in range(2):
                numbers |= {{batch.item() for batch in loader}}
            return numbers
        """
    assert_cured("DLL602", program(top, "print(len(drawn(0) | drawn(1)))"), "8")


def test_one_ranks_second_epoch_does_not_repeat_the_next_ones_first():
    main = """
        loader, seen = DataLoader(Data(), num_workers=2), set()
        def train(process):
            for epoch in range(2):
                torch.manual_seed(7 + process)
                seen.update(batch.item() for batch in loader)
        train(0), train(1)
        print(len(seen))
        """
    assert_cured("DLL602", program(NOISY, main), "16")


def test_each_class_that_keeps_a_helpers_generator_reseeds_it():
    first = NOISY.replace("np.random.rand()", "self.rng.random()") + "\n    def __init__(self): self.rng = make()\n"
    top = f"def make():\n    return np.random.default_rng()\n{first}{first.replace('Data(', 'Other(')}"
    main = "print(len({it.item() for kind in (Data, Other) for it in DataLoader(kind(), num_workers=2)}))"
    assert assert_cured("DLL602", program(top, main), "8").count("@property") == 2
