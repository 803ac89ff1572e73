"""Networks and crowded registries do not use up a run, and whatever is left out is said if it could matter."""

from sketches import analyse, files_of, findings
from support import lint

from dllint.interpreter import bounds

# Each level makes ten of the one below, so `Level6` takes a million steps.
NETWORK = "class Level0(torch.nn.Module):\n    def __init__(self): self.width = 1\n" + "".join(
    f"class Level{number + 1}(torch.nn.Module):\n"
    f"    def __init__(self): self.layers = {', '.join([f'Level{number}()'] * 10)}\n"
    for number in range(6)
)
# `work3` takes about a thousand steps.
WORK = "def work0(): return 1\n" + "".join(
    f"def work{number + 1}(): return {', '.join([f'work{number}()'] * 10)}\n" for number in range(3)
)


def codes(sketch):
    return {code for _, _, code, *_ in findings(files_of(sketch))} - {"DLL401"}


def registry(entries):
    functions = "".join(f"def make{number}():\n    work3()\n    return {it}\n" for number, it in enumerate(entries))
    return f"{WORK}{functions}MAKERS = {{{', '.join(f'{number}: make{number}' for number in range(len(entries)))}}}\n"


def test_a_loader_after_a_huge_network_is_checked():
    assert codes(f"{NETWORK}model = Level6()\nmodel(torch.ones(1))\nTRAIN(Base(lambda x: x))") == {"DLL201"}


def test_layers_that_were_left_out_are_reported_if_workers_get_them():
    assert codes(f"{NETWORK}TRAIN(Base(Level6()))") == {"DLL002"}


def test_a_transform_that_is_a_network_has_an_allowance_of_its_own():
    transform = "class Scale(torch.nn.Module):\n    def __init__(self): self.apply = lambda x: x\n"
    assert codes(f"{NETWORK}{transform}model = Level6()\nTRAIN(Base(Scale()))") == {"DLL201"}


def test_a_network_that_builds_loaders_is_followed_to_its_end():
    sketch = f"""{NETWORK}
class Scale(torch.nn.Module):
    def __init__(self): self.apply = lambda x: x
class Trainer(torch.nn.Module):
    def __init__(self):
        self.model = Level6()
        for batch in DataLoader(Base(Scale()), num_workers=2): pass
if __name__ == "__main__": Trainer()
"""
    assert codes(sketch) == {"DLL201"}


def test_a_loader_after_a_crowded_registry_of_other_things_is_checked():
    sketch = f"{registry(['None'] * 450)}MAKERS[input()]()\nTRAIN(Base(lambda x: x))"
    assert codes(sketch) == {"DLL201"}
    assert analyse(sketch).runs[0].steps < 2 * bounds.FRUITLESS_STEPS.most


def test_every_entry_of_a_registry_of_datasets_is_tried():
    assert codes(f"{registry(['Base()'] * 40 + ['Base(lambda x: x)'])}TRAIN(MAKERS[input()]())") == {"DLL201"}


def test_entries_that_were_left_out_are_reported_if_workers_get_them():
    assert codes(f"{registry(['None'] * 40 + ['lambda x: x'])}TRAIN(Base(MAKERS[input()]()))") == {"DLL002"}


def test_tests_that_only_repeat_the_training_are_left_but_those_with_a_loader_are_not(monkeypatch):
    monkeypatch.setattr(bounds, "TEST_STEPS_IN_VAIN", bounds.Limit(1, "step"))
    again = "".join(f"# file: tests/test_{it}.py\nfrom train import main\ndef test_it(): main()\n" for it in "ab")
    own = "# file: tests/test_c.py\ndef test_it(): list(DataLoader(Base(lambda x: x), num_workers=2))\n"
    train = "def main(): list(DataLoader(Base(), num_workers=2))\nif __name__ == '__main__': main()\n"
    found = lint(files_of(f"# file: train.py\n{train}{again}{own}"), select=["DLL002", "DLL201"])
    assert [(it.filename, it.code) for it in found] == [("tests/test_b.py", "DLL002"), ("tests/test_c.py", "DLL201")]


def test_scripts_past_the_limit_for_a_project_are_reported_and_named_ones_go_first(monkeypatch):
    monkeypatch.setattr(bounds, "SCRIPT_STEPS", bounds.Limit(1, "step"))
    files = files_of("".join(f"# file: {name}.py\nTRAIN(Base(lambda x: x))\n" for name in "abc"))

    def found(path):
        return [(it.filename, it.code, it.message) for it in lint(files, path, select=["DLL002", "DLL201"])]

    [(first, code, _), note] = found(".")
    assert (first, code) == ("a.py", "DLL201")
    assert note == (
        "b.py",
        "DLL002",
        "this and 1 more went unchecked, since the analysis had reached its limit of 1 step",
    )
    assert [(file, code) for file, code, _ in found("c.py")] == [("c.py", "DLL201")]


def test_tests_do_not_use_up_the_steps_of_other_definitions(monkeypatch):
    monkeypatch.setattr(bounds, "DEFINITION_STEPS", bounds.Limit(1, "step"))
    sketch = """
        # file: data.py
        def build(): return DataLoader(Base(lambda x: x), num_workers=2)
        # file: tests/test_loading.py
        def test_one(): DataLoader(Base(), num_workers=2)
        def test_two(): DataLoader(Base(), num_workers=2)
        """
    assert codes(sketch) == {"DLL201"}


def test_a_network_that_was_cut_short_is_one_note():
    assert [code for _, _, code, *_ in findings(files_of(f"{NETWORK}TRAIN(Base(Level6()))"))].count("DLL002") == 1


def test_an_entry_that_is_handed_a_loader_is_never_left_out():
    hooks = "".join(f"def hook{number}(loader):\n    work3()\n" for number in range(40))
    last = "def last(loader): loader.dataset.held = lambda x: x\n"
    table = f"HOOKS = {{{', '.join(f'{number}: hook{number}' for number in range(40))}, 40: last}}\n"
    main = """
if __name__ == "__main__":
    loader = DataLoader(Base(), num_workers=2)
    HOOKS[input()](loader)
    for batch in loader: pass
"""
    assert codes(WORK + hooks + last + table + main) == {"DLL201"}


def test_a_recursion_with_several_ways_down_leaves_steps_for_the_loader(monkeypatch):
    monkeypatch.setattr(bounds, "STEPS", bounds.Limit(20_000, "steps"))
    ways = "".join("        if input(): parse(item)\n" for _ in range(6))
    tree = "{'a': " * 7 + "1" + "}" * 7
    sketch = f"def parse(tree):\n    for item in tree.values() if isinstance(tree, dict) else ():\n{ways}"
    assert codes(f"{sketch}parse({tree})\nTRAIN(Base(lambda x: x))") == {"DLL201"}


def test_what_a_recursion_leaves_out_is_noted_where_it_reaches_workers(monkeypatch):
    monkeypatch.setattr(bounds, "REVISITS", bounds.Limit(0, "calls"))
    sketch = """
        def copied(tree):
            if not isinstance(tree, dict): return tree
            return [copied(tree["a"]), copied(tree["a"])]
        TRAIN(Base(copied({"a": {"a": 1}})))
        """
    assert codes(sketch) == {"DLL002"}


def test_many_instances_make_one_more_of_their_class(monkeypatch):
    monkeypatch.setattr(bounds, "STEPS", bounds.Limit(1_000, "steps"))
    sketch = f"""
        class Part:
            def __init__(self): {"; ".join(["self.size = 1"] * 50)}
            def more(self): return self.__class__()
        parts = [{"object.__new__(Part), " * 40}]
        parts[int(input())].more()
        TRAIN(Base(lambda x: x))
        """
    assert codes(sketch) == {"DLL201"}
