"""DLL605 and DLL604: once they are fixed, each epoch gets what was meant for it."""

import pytest
from forked_runs import assert_cured, fixed, program, refusal

BUILD = "sampler = DistributedSampler(range(32), 2, 0)\nloader = DataLoader(range(32), 16, sampler=sampler)\n"
ONE_PASS = "def one_pass(orders, batches):\n    for _, batch in enumerate(batches):\n        orders.add(str(batch))"
LOOP = "for epoch in range(3):\n    for batch in loader:\n        orders.add(str(batch))"

EPOCHS = {
    "plain": ("", BUILD + LOOP, "    sampler.set_epoch(epoch)"),
    "no variable": ("", BUILD + LOOP.replace("epoch", "_"), "for epoch in range(3)"),
    "constant": ("", BUILD + LOOP.replace(":\n", ":\n    sampler.set_epoch(0)\n", 1), "set_epoch(epoch)"),
    "while": (
        "",
        BUILD + "steps = 0\nwhile steps < 3:\n    for batch in loader:\n        orders.add(str(batch))\n"
        "        steps += 1",
        "sampler.set_epoch(sampler.epoch + 1)",
    ),
    "restart": (
        "",
        BUILD + "batches = iter(loader)\nfor step in range(3):\n    try:\n        batch = next(batches)\n"
        "    except StopIteration:\n        batches = iter(loader)\n        batch = next(batches)\n"
        "    orders.add(str(batch))",
        "except StopIteration:\n            sampler.set_epoch(",
    ),
    "a bar on some ranks": (
        "from tqdm import tqdm",
        BUILD + LOOP.replace("in loader", "in tqdm(loader) if os.getcwd() else loader"),
        "sampler.set_epoch(epoch)",
    ),
    "callee": (ONE_PASS, BUILD + "for epoch in range(3):\n    one_pass(orders, loader)", "sampler.set_epoch(epoch)"),
    "a bar from a function": (
        "from tqdm import tqdm\ndef shown(batches):\n    return tqdm(batches) if os.getcwd() else batches\n"
        "def one_pass(orders, batches):\n    bar = shown(batches)\n"
        "    for batch in bar:\n        orders.add(str(batch))",
        BUILD + "for epoch in range(3):\n    one_pass(orders, loader)",
        "sampler.set_epoch(epoch)",
    ),
    "a wrapper that also takes lists": (
        "class Logged:\n    def __init__(self, items):\n        self.items = items\n"
        "    def __iter__(self):\n        return iter(self.items)",
        BUILD + "logged = Logged(loader)\n" + LOOP.replace("in loader", "in logged") + "\nlist(Logged([1]))",
        'getattr(self.items, "sampler", None)',
    ),
    "a wrapper that each epoch makes": (
        "class Logged:\n    def __init__(self, items):\n        self.items = items\n"
        "    def __iter__(self):\n        return iter(self.items)",
        BUILD + LOOP.replace("in loader", "in Logged(loader)") + "\nlist(Logged([1]))",
        "sampler.set_epoch(epoch)",
    ),
    "a generator that also takes lists": (
        "def endless(items):\n    while True:\n        yield from items",
        BUILD + "batches = endless(loader)\norders.update(str(next(batches)) for _ in range(3))\nnext(endless([1]))",
        'getattr(items, "sampler", None)',
    ),
    "comprehension": (ONE_PASS, BUILD + "[one_pass(orders, loader) for _ in range(3)]", "batches.sampler.set_epoch("),
    "generator": (
        "def endless(loader):\n    while True:\n        yield from loader",
        BUILD + "batches = endless(loader)\norders.update(str(next(batches)) for _ in range(3))",
        "loader.sampler.set_epoch(loader.sampler.epoch + 1)",
    ),
    "batch sampler": (
        "",
        "loader = DataLoader(range(32), batch_sampler=BatchSampler(DistributedSampler(range(32), 2, 0), 16, False))\n"
        + LOOP,
        "loader.batch_sampler.sampler.set_epoch(epoch)",
    ),
    "optional": (
        "",
        BUILD.replace("2, 0)", "2, 0) if os.getcwd() else None") + LOOP,
        "if isinstance(loader.sampler, DistributedSampler):",
    ),
    "zip": (
        "",
        BUILD + "plain = DataLoader(range(4))\n" + LOOP.replace("batch in loader", "_, batch in zip(plain, loader)"),
        "sampler.set_epoch(epoch)",
    ),
    "phases": (
        "",
        'loaders = {"train": DataLoader(range(32), 16, sampler=DistributedSampler(range(32), 2, 0)),\n'
        '           "other": DataLoader([])}\n'
        'for epoch in range(3):\n    for phase in ["train", "other"]:\n        for batch in loaders[phase]:\n'
        "            orders.add(str(batch))",
        "loaders[phase].sampler.set_epoch(epoch)",
    ),
    "after an optional pass": (
        "",
        BUILD + "for epoch in range(3):\n    if not os.getcwd():\n        for batch in loader:\n            pass\n"
        "    for batch in loader:\n        orders.add(str(batch))",
        "\n        sampler.set_epoch(epoch)",
    ),
    "restarted by a method": (
        """
        class Feed:
            def __init__(self):
                self.loader = DataLoader(range(32), 16, sampler=DistributedSampler(range(32), 2, 0))
                self.batches = iter(self.loader)

            def take(self):
                try:
                    return next(self.batches)
                except StopIteration:
                    self.batches = iter(self.loader)
                    return next(self.batches)
        """,
        "feed = Feed()\nfor step in range(3):\n    orders.add(str(feed.take()))",
        "StopIteration:\n            self.loader.sampler.set_epoch(",
    ),
    "method": (
        """
        class Trainer:
            def __init__(self):
                self.loader = DataLoader(range(32), 16, sampler=DistributedSampler(range(32), 2, 0))

            def one_pass(self):
                return [str(batch) for batch in self.loader]

            def fit(self, orders):
                for epoch in range(3):
                    orders.update(self.one_pass())
        """,
        "Trainer().fit(orders)",
        "self.loader.sampler.set_epoch(epoch)",
    ),
}


@pytest.mark.parametrize("shape", EPOCHS)
def test_each_epoch_has_its_own_order(shape):
    top, body, expected = EPOCHS[shape]
    assert expected in assert_cured("DLL605", program(top, f"orders = set()\n{body}\nprint(len(orders))"), "3")


def test_a_progress_bar_is_not_asked_for_the_sampler():
    top = f"from tqdm import tqdm\n{ONE_PASS}"
    text = program(top, f"orders = set()\n{BUILD}for epoch in range(3):\n    one_pass(orders, tqdm(loader))")
    assert "progress bar" in refusal("DLL605", text)


def with_state(first, fetch, main, options=""):
    top = f"""
        class Rows(Dataset):
            def __init__(self):
                self.level = {first}

            def __len__(self):
                return 4

            def __getitem__(self, index):
                {fetch}
        """
    top += "\n            def set_epoch(self, epoch):\n                self.level = epoch" * ("set_epoch" in main)
    return program(top, f"rows = Rows()\nloader = DataLoader(rows, 4, num_workers=2{options})\n{main}")


@pytest.mark.parametrize(
    ("first", "change", "output", "expected"),
    [
        ("0", "rows.level = epoch", "0\n1", "rows.level.value = epoch"),
        ("0.0", "rows.level = epoch / 2", "0.0\n0.5", 'Value("d", 0.0, lock=False)'),
        ("0", "rows.set_epoch(epoch)", "0\n1", "self.level.value = epoch"),
        ("0", "rows.set_epoch(epoch + 0.5)", "0.5\n1.5", "num_workers=2)"),
        ("0", "for it in (rows, Dataset()): it.level = epoch", "0\n1", "num_workers=2)"),
        ("0", "rows.level += 2", "2\n4", "rows.level.value += 2"),
        ("''", "rows.level = 'ab'[epoch]", "a\nb", "num_workers=2)"),
    ],
)
def test_persistent_workers_see_the_change(first, change, output, expected):
    main = f"for epoch in range(2):\n    {change}\n    for batch in loader:\n        print(f'{{batch[0]}}')"
    text = with_state(first, "return self.level", main, ", persistent_workers=True")
    assert expected in assert_cured("DLL604", text, output)


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("persistent_workers=lasting and workers > 0,", "build(rows, lasting=False)"),
        ("drop_last=lasting, persistent_workers=lasting,", "drop_last=lasting, persistent_workers=False"),
        ("# They are slow to start.\n        persistent_workers=True,", "start.\n        persistent_workers=False"),
    ],
)
def test_restarting_workers_leaves_no_dead_parameter_or_stray_comment(option, expected):
    main = "for epoch in 'ab' * 4:\n    rows.level = epoch\n    last = next(iter(loader))[0]\nprint(last)"
    text = with_state("''", "return self.level", main).replace("DataLoader(rows, 4, num_workers=2)", "build(rows)")
    build = f"def build(data, workers=2, lasting=True):\n    return DataLoader(\n        data,\n        {option}\n"
    text = text.replace("def main", f"{build}        num_workers=workers,\n    )\n\n\ndef main")
    assert expected in assert_cured("DLL604", text.replace("import Dataset", "import DataLoader, Dataset"), "b")


def test_workers_stay_persistent_for_code_that_ends_them():
    main = "for epoch in range(2):\n    rows.level = str(epoch)\n    list(loader)\nloader._iterator._shutdown_workers()"
    text = with_state('"0"', "return self.level", main, ", persistent_workers=True")
    assert "`_iterator`" in refusal("DLL604", text)


def test_the_parent_sees_what_workers_count():
    text = with_state("0", "self.level += 1; return index", "list(loader)\nprint(rows.level)")
    assert "with self.level.get_lock():" in assert_cured("DLL604", text, "4")


def test_a_count_that_a_worker_relies_on_is_not_shared():
    text = with_state("0", "self.level += 1; return self.level", "list(loader)\nprint(rows.level)")
    assert "its own value" in refusal("DLL604", text)


def test_a_stream_keeps_its_own_count_of_epochs():
    top = """
        class Stream(IterableDataset):
            def __init__(self):
                self.epoch = 0

            def __iter__(self):
                self.epoch += 1
                yield self.epoch
        """
    main = "loader = DataLoader(Stream(), num_workers=1)\nfor _ in range(2):\n    print(*map(int, loader))"
    assert "persistent_workers=True" in assert_cured("DLL604", program(top, main), "1\n2")


@pytest.mark.parametrize(
    ("first", "use"),
    [
        ("cache = []\nfor batch in loader:\n    cache.append(batch * 2)", "cache[step]"),
        ("cache = torch.cat([batch * 2 for batch in loader])", "start = step * 16; cache[start : start + 16]"),
        ("cache = list(loader)", "cache[step]"),
        ("cache = {}", "if step not in cache: cache[step] = batch * 2\n        cache[step]"),
        ("for at, batch in enumerate(loader):\n    torch.save(batch, f'{at}.pt')", "torch.load(f'{step}.pt')"),
    ],
)
def test_the_order_stays_where_an_earlier_pass_kept_its_results_by_position(first, use):
    main = f"{BUILD}{first}\nfor epoch in range(3):\n    for step, batch in enumerate(loader):\n        {use}"
    assert "no longer match the batches" in refusal("DLL605", program("", main))


@pytest.mark.parametrize(
    ("first", "use"),
    [
        ("cache = {}\nfor batch in loader:\n    cache[int(batch[0])] = 1", "cache.get(int(batch[0]))"),
        ("losses = []", "losses.append(batch.sum()); print(losses[step])"),
    ],
)
def test_results_that_are_kept_by_sample_or_by_step_do_not_need_the_order(first, use):
    main = f"{BUILD}{first}\nfor epoch in range(3):\n    for step, batch in enumerate(loader):\n        {use}"
    assert "set_epoch(epoch)" in fixed("DLL605", program("", main))
