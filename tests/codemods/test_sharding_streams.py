"""DLL601: once it is fixed, two workers together give each item once."""

import textwrap

import pytest
from forked_runs import assert_cured, fixed, program, refusal, run

SHOW = "print(sorted(int(item) for item in DataLoader({}, batch_size=None, num_workers=2)))"
SHARDED_SIBLING = """
    class Base(IterableDataset):
        def __iter__(self):
            return iter(self.rows())


    class Divided(Base):
        def rows(self):
            info = get_worker_info()
            return range(info.id, 8, info.num_workers)
    """


def stream(body, top=""):
    """`body` is that of `__iter__`, and may go on with other methods one level further out."""
    head = "class Stream(IterableDataset):\n    def __init__(self):\n        self.items = list(range(8))\n"
    head += "        self.count, self.shuffle = 8, len(os.getcwd()) > 0\n\n    def __iter__(self):\n"
    first, _, rest = textwrap.dedent(body).strip("\n").partition("\ndef ")
    methods = textwrap.indent(first, " " * 8) + textwrap.indent(f"\ndef {rest}" if rest else "", " " * 4)
    return program(f"{textwrap.dedent(top)}\n\n{head}{methods}", SHOW.format("Stream()"))


EACH_ONCE = {
    "loop": "for item in self.items:\n    value = item * 1\n    yield value",
    "header": """
        for at, item in enumerate([0, *self.items]):
            if at == 0:
                offset = item
                continue
            yield item + offset
        """,
    "delegation": "yield from self.items",
    "returned iterator": "return iter(self.items)",
    "returned generator": "return (item for item in self.items)",
    "two branches": "if self.shuffle:\n    return iter(self.items)\nreturn reversed(self.items)",
    "file": """
        with open("main.py") as lines:
            for number, _ in enumerate(lines):
                if number < 8:
                    yield number
        """,
    "while": '"""Counts."""\nitem = 0\nwhile item < 8:\n    yield item\n    item += 1',
    "running total": "total = 0\nfor item in self.items:\n    yield total + item * 0\n    total += 1",
    "cursor": "source = iter(self.items)\nfor _ in range(8):\n    yield next(source)",
    "early end": "for item in range(99):\n    if item == 8:\n        break\n    yield item",
    "window": """
        window = []
        for item in range(9):
            window.append(item)
            if len(window) == 2:
                yield sum(window) // 2
                window.pop(0)
        """,
    "split by rank": "for index in range(16):\n    if index % 2 == 0:\n        yield index // 2",
    "own iterator": """
        self.position = 0
        return self

        def __next__(self):
            if self.position >= 8:
                raise StopIteration
            self.position += 1
            return self.position - 1
        """,
    "own shuffled iterator": """
        self.left = list(self.items)
        random.shuffle(self.left)
        return self

        def __next__(self):
            if not self.left:
                raise StopIteration
            return self.left.pop()
        """,
    "noise": "for item in self.items:\n    yield item + random.random() / 2",
    "shuffled copy": "order = list(self.items)\nrandom.shuffle(order)\nyield from order",
    "shuffled attribute": "if self.shuffle:\n    random.shuffle(self.items)\nfor item in self.items:\n    yield item",
    "drained": "order = list(self.items)\nrandom.shuffle(order)\nwhile order:\n    yield order.pop()",
    "repeated": "for _ in range(1):\n    order = list(self.items)\n    random.shuffle(order)\n    yield from order",
    "shuffled in blocks": """
        order = np.arange(8)
        np.random.shuffle(order)
        for start in range(0, len(order), 3):
            yield from order[start : start + 3]
        """,
    "randperm": "for index in torch.randperm(len(self.items)).tolist():\n    yield self.items[index]",
    "randperm or not": """
        if self.shuffle:
            order = torch.randperm(8)
        else:
            order = torch.arange(8)
        return (self.items[index] for index in order)
        """,
    "permuted count": "for index in np.random.permutation(self.count):\n    yield index",
    "permuted list": "return iter(np.random.default_rng().permutation(self.items))",
    "shuffle then rank": """
        order = [item // 1 for item in self.items]
        random.shuffle(order)
        order = order[0::1]
        return iter(order)
        """,
    "shuffle within each file": """
        for first in range(0, 8, 2):
            rows = [first, first + 1]
            random.shuffle(rows)
            yield from rows
        """,
    "shuffle buffer": """
        buffer = []
        for item in self.items:
            buffer.append(item)
            if len(buffer) == 3:
                yield buffer.pop(random.randrange(3))
        random.shuffle(buffer)
        yield from buffer
        """,
    "shuffle in a method": """
        return self.rows()

        def rows(self):
            order = self.items[:]
            random.shuffle(order)
            for item in order:
                yield item
        """,
    "same shuffle everywhere": """
        order = list(self.items)
        random.Random(3).shuffle(order)
        for position in range(8):
            yield order[position]
        """,
}


@pytest.mark.parametrize("shape", EACH_ONCE)
def test_each_item_comes_once(shape):
    assert_cured("DLL601", stream(EACH_ONCE[shape]), str(list(range(8))))


def test_variables_of_one_round_let_it_divide_the_source():
    body = """
        for item in self.items:
            try:
                value = int(item)
            except ValueError as error:
                print(error)
                continue
            with open("main.py") as file:
                for step in range(1):
                    if (name := file.name) and name:
                        yield value + step
        """
    assert "in islice(self.items" in assert_cured("DLL601", stream(body), str(list(range(8))))


def test_it_divides_before_a_function_that_shuffles():
    top = """
        def mixed(items, size):
            buffer = []
            for item in items:
                buffer.append(item)
                if len(buffer) == size:
                    random.shuffle(buffer)
                    yield from buffer
                    buffer = []
            yield from buffer
        """
    after = assert_cured("DLL601", stream("return mixed(iter(self.items), 3)", top), str(list(range(8))))
    assert "mixed(islice(self.items, worker_id, None, num_workers), 3)" in after


def test_it_divides_before_a_shuffle_that_is_switched_off():
    body = "order = list(self.items)\nif self.count > 99:\n    random.shuffle(order)\nyield from order"
    after = assert_cured("DLL601", stream(body), str(list(range(8))))
    assert run(after.replace("> 99", "> 0"))[0] == str(list(range(8)))


def test_an_iterator_needs_only_next():
    top = """
        class Countdown:
            def __init__(self):
                self.left = 8

            def __next__(self):
                if not self.left:
                    raise StopIteration
                self.left -= 1
                return self.left
        """
    assert_cured("DLL601", stream("return Countdown()", top), str(list(range(8))))


def test_a_sibling_that_divides_itself_is_left_alone():
    top = SHARDED_SIBLING + "\n\n    class Whole(Base):\n        def rows(self):\n            return range(8)"
    text = program(top, f"{SHOW.format('Whole()')}\n{SHOW.format('Divided()')}")
    assert_cured("DLL601", text, "\n".join([str(list(range(8)))] * 2))


def test_a_wrapper_and_its_stream_are_not_both_divided():
    top = """
        class Inner(IterableDataset):
            def __iter__(self):
                yield from range(8)


        class Outer(IterableDataset):
            def __init__(self, inner):
                self.inner = inner

            def __iter__(self):
                for item in self.inner:
                    yield item
        """
    text = program(top, f"{SHOW.format('Outer(Inner())')}\n{SHOW.format('Inner()')}")
    assert_cured("DLL601", text, "\n".join([str(list(range(8)))] * 2))


def test_a_stream_is_not_divided_under_a_window_over_it():
    top = """
        class Inner(IterableDataset):
            items = range(8)

            def __iter__(self):
                yield from self.items


        class Pairs(IterableDataset):
            def __iter__(self):
                window = []
                for item in Inner():
                    window.append(item)
                    yield window[-2:]
        """
    text = program(top, f"{SHOW.format('Pairs()')}\n{SHOW.format('Inner()')}")
    assert fixed("DLL601", text) == text


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("order = list(self.items)\nrandom.shuffle(order)\nyield from order[:4]", "fixed part"),
        ("order = list(self.items)\nrandom.shuffle(order)\nfor at in range(8):\n    yield order[at]", "shuffles"),
        ("self.mix()\nyield from self.items\n\ndef mix(self):\n    random.shuffle(self.items)", "shuffles"),
        ("return iter(sorted(self.items, key=lambda _: random.random()))", "shuffles"),
        (
            "held = []\nfor at, item in enumerate(self.items):\n    held.append(item)\n    if at >= 4:\n"
            "        yield held.pop(random.randrange(5))\nyield from held",
            "its loop counts",
        ),
        ("yield from set(self.items)", "a set"),
        ("for at in torch.utils.data.RandomSampler(self.items):\n    yield at", "a sampler"),
    ],
)
def test_it_refuses_where_items_would_be_lost(body, reason):
    assert reason in refusal("DLL601", stream(body))
