"""DLL202: definitions that get a name which pickle can find. Run on real torch."""

import pytest
from forked_runs import assert_cured, program, refusal

# Under fork, only this shows that the function can be sent.
MAIN = """
loader = DataLoader([1, 2], 2, num_workers=1, collate_fn={})
print(list(loader), __import__("pickle").loads(__import__("pickle").dumps(loader.collate_fn))([3]))
"""
REGISTERED = "KNOWN = {{}}\n{}\n@{}\ndef total(rows):\n    return sum(rows)"
FACTORIES = """
def get_outer_step(inner):
    def step(rows):
        return inner(rows) + 1

    return step


def get_inner_step(gain):
    def step(rows):
        return sum(rows) * gain

    return step
"""


@pytest.mark.parametrize(
    ("decorator", "use"),
    [
        ("def register(it): KNOWN['total'] = it", "register"),
        ("def register(name):\n    def enter(it):\n        KNOWN[name] = it\n    return enter", "register('total')"),
    ],
)
def test_a_registering_decorator_returns_what_it_is_given(decorator, use):
    text = program(REGISTERED.format(decorator, use), MAIN.format("KNOWN['total']"))
    assert "return it\n" in assert_cured("DLL202", text, "[3] 3")


def test_a_decorator_that_reuses_its_parameter_is_left_alone():
    decorator = "def register(it):\n    KNOWN['total'] = it\n    it = 0"
    text = program(REGISTERED.format(decorator, "register"), MAIN.format("KNOWN['total']"))
    assert "parameter" in refusal("DLL202", text)


def test_a_function_that_hid_its_namesake_moves_and_both_get_plain_names():
    after = assert_cured("DLL202", program(FACTORIES, MAIN.format("get_outer_step(get_inner_step(2))")), "[7] 7")
    assert "def _inner_step(" in after
