"""What a reviewer sees of a fix: names, docstrings, imports and guards."""

from forked_runs import fixed, program
from support import fix, lint

from dllint.codemods.edits.layout import reindent

LOOP = "for batch in DataLoader(range(4), num_workers=1, collate_fn={}):\n    print(batch)"


def test_docstrings_move_with_their_code_and_other_strings_stay():
    code = 'def f():\n    """One.\n\n    Two.\n    """\n'
    code += '    x = {1:\n        """a\n    b"""}\n    if x:\n        """a\n b""".upper()'
    moved = reindent(code, "", "  ")
    assert '      """One.\n\n      Two.\n      """\n' in moved
    assert '"""a\n    b"""' in moved and '"""a\n b"""' in moved


def test_a_lambda_is_named_after_the_call_that_does_the_work():
    main = "step = [lambda x: torch.roll(x, 1).squeeze()]\n" + LOOP.format("step[0]")
    assert "def _roll(x):" in fixed("DLL201", program("", main))


def test_a_closure_is_bound_where_it_is_used():
    main = "collate = lambda rows: rows[0] * gain\ngain = 3\n" + LOOP.format("collate")
    assert "collate_fn=partial(collate, gain=gain)" in fixed("DLL201", program("", main))


def test_a_decorator_in_another_module_gets_wraps():
    files = {
        "tools.py": "def checked(function):\n    def inner(rows):\n        return function(rows)\n    return inner\n",
        "main.py": program(
            "from tools import checked\n@checked\ndef first(rows):\n    return rows[0]", LOOP.format("first")
        ),
    }
    after = fix(files, select=["DLL202"])
    assert "    @wraps(function)\n" in after["tools.py"] and not lint(after, select=["DLL202"])


def test_new_names_from_one_module_share_a_line():
    top = """
        class Count(IterableDataset):
            def __iter__(self):
                self.at = 0
                return self

            def __next__(self):
                self.at += 1
                if self.at > 4:
                    raise StopIteration
                return self.at
        """
    after = fixed("DLL601", program(top, "print(*DataLoader(Count(), num_workers=2))"))
    assert after.startswith("from itertools import islice, repeat\n")


def test_a_script_gets_no_more_guards_than_it_needs():
    script = """
        from tools import RunLogger, load
        from torch.utils.data import DataLoader

        table = load()
        kind = float
        offset = load()


        def collate(rows):
            return table[rows[0]] + offset


        def report():
            logger.write("done")


        logger = RunLogger(on_end=report)
        for batch in DataLoader(range(4), num_workers=1, collate_fn=collate):
            print(kind(batch))
        """
    after = fixed("DLL101", script)
    assert after.count("__main__") == 1 and "\n    logger = RunLogger(" in after
