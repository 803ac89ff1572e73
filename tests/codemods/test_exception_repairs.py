"""Renamed exceptions are still caught, and rebuilt ones keep their text."""

import pytest
from moving_support import Sandbox, clean
from support import lint

from dllint.codemods.exceptions.repairs import accept_one_message, remove_disguise, rename_exception
from dllint.syntax import nodes as n

# What torch does to an error on its way from a worker.
CROSS = """
import pickle
def cross(error):
    kind = pickle.loads(pickle.dumps(type(error)))
    return kind(message="Caught") if getattr(kind, "message", None) else kind("Caught")
"""


def test_a_rename_reaches_every_way_of_importing(tmp_path):
    files = {
        "radar/__init__.py": "from .errors import *\nfrom . import errors\n",
        "radar/errors.py": """
            __all__ = ['TimeoutError']
            class RadarError(Exception): pass
            class TimeoutError(RadarError):
                code = 7
            class Slow(TimeoutError): pass
        """,
        "star.py": "from radar import *\ndef fail(): raise TimeoutError()\n",
        "alias.py": "from radar.errors import TimeoutError as Late\ndef fail(): raise Late()\n",
        "dotted.py": "import radar as r\ndef fail(): raise r.errors.TimeoutError()\n",
        "real.py": "def fail(): raise TimeoutError()\n",
        "coded.py": """
            from radar import TimeoutError
            def code(fail):
                try:
                    fail()
                except TimeoutError as error:
                    return error.code
        """,
        "main.py": """
            import alias, coded, dotted, real, star
            from radar import TimeoutError
            for module in (star, alias, dotted, real):
                try:
                    module.fail()
                except TimeoutError as error:
                    print(type(error).__name__)
            print(coded.code(star.fail))
        """,
    }
    box = Sandbox(tmp_path, files)
    assert box.run().returncode != 0
    box.apply(rename_exception(box.program, "radar/errors.py", box.find(n.ClassDef, "class T", "radar/errors.py")))
    assert box.output().split() == [*["RadarTimeoutError"] * 3, "TimeoutError", "7"]
    assert "radar" not in box.text()
    assert "except RadarTimeoutError" in box.text("coded.py")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("class MemoryError(Exception)", "class DataMemoryError(MemoryError)"),
        ("class MemoryError(MemoryError)", "class DataMemoryError(MemoryError)"),
        ("class KeyError(ValueError)", "class DataKeyError(ValueError, KeyError)"),
        ("class TimeoutError(OSError)", "class DataTimeoutError(TimeoutError)"),
        ("class OSError(SyntaxError)", "class DataOSError(SyntaxError)"),
        ("class UnicodeDecodeError(Exception)", "class DataUnicodeDecodeError(Exception)"),
    ],
)
def test_the_builtin_becomes_a_base_where_it_can(tmp_path, before, after):
    box = Sandbox(tmp_path, f"{before}: pass\n")
    box.apply(rename_exception(box.program, "main.py", box.find(n.ClassDef)))
    assert (box.text(), box.output()) == (f"{after}: pass\n", "")


@pytest.mark.parametrize(
    "definition",
    [
        "class Full(MemoryError):\n    __module__ = 'builtins'\n    __qualname__ = 'MemoryError'",
        "class Full(MemoryError): pass\nFull.__qualname__ = Full.__name__ = 'MemoryError'",
        "def pose(cls):\n    cls.__module__ = 'builtins'\n    return cls\n@pose\nclass Full(MemoryError): pass",
    ],
)
def test_without_its_disguise_a_class_can_be_pickled(tmp_path, definition):
    box = Sandbox(
        tmp_path, {"main.py": f"from wire import cross\n{definition}\nprint(cross(Full()))", "wire.py": CROSS}
    )
    assert "PicklingError" in box.run().stderr
    box.apply(remove_disguise(box.program, "main.py", box.find_all(n.Assign)))
    assert box.output() == "Caught\n"


REBUILT = {
    "two arguments": (
        "def __init__(self, row, why):\n    super().__init__(f'{row:d} {why}')\n    self.row = row",
        "Bad(1, None)",
    ),
    "keyword only": ("def __init__(self, text, *, row): super().__init__(text, row)", "Bad('a', row=1)"),
    "only keywords": ("def __init__(self, *, row): super().__init__(row)", "Bad(row=1)"),
    "no argument": ("def __init__(self):\n    super().__init__('empty')", "Bad()"),
    "not text": ("def __init__(self, row):\n    super().__init__(f'{row:d}')", "Bad(1)"),
    "its own str": (
        "def __init__(self, a, b, c=2):\n    self.a, self.b = a, b\ndef __str__(self):\n    return hex(self.a)",
        "Bad(1, 2)",
    ),
    "message attribute": ("message = 'bad'", "Bad('a')"),
    "message attribute and constructor": (
        "message = 'bad {}'\ndef __init__(self, row):\n    super().__init__(self.message.format(row))",
        "Bad(1)",
    ),
    "message among the arguments": (
        "message = 'bad'\ndef __init__(self, row, message):\n    super().__init__(row, message)",
        "Bad(1, 'a')",
    ),
}


@pytest.mark.parametrize("name", REBUILT)
def test_one_message_is_enough_and_old_calls_are_unchanged(tmp_path, name):
    body, call = REBUILT[name]
    definition = "class Bad(Exception):\n" + "".join(f"    {line}\n" for line in clean(body).splitlines())
    main = f"from wire import cross\n{definition}print({call}, vars({call}))\nprint(cross({call}))\n"
    box = Sandbox(tmp_path, {"main.py": main, "wire.py": CROSS})
    before = box.run()
    assert before.returncode != 0
    box.apply(accept_one_message(box.program, "main.py", box.find(n.ClassDef)))
    assert box.output() == before.stdout + "Caught\n"


@pytest.mark.parametrize(
    ("handling", "is_safe"),
    [("print('skipped')", True), ("print(error.row)", False), ("log(error)", False), ("print(vars(error))", False)],
)
def test_a_handler_that_reads_a_field_makes_the_fix_unsafe(handling, is_safe):
    main = f"""
        from torch.utils.data import DataLoader, Dataset
        class Bad(Exception):
            def __init__(self, row, why):
                super().__init__(f"{{row}} {{why}}")
                self.row = row
        class Rows(Dataset):
            def __len__(self): return 4
            def __getitem__(self, i): raise Bad(i, "torn")
        def log(failure): print(failure.row)
        if __name__ == "__main__":
            try:
                list(DataLoader(Rows(), num_workers=2))
            except Bad as error:
                {handling}
    """
    (finding,) = lint({"main.py": main}, select=["DLL502"])
    assert (finding.fix.applicability == "safe") is is_safe
