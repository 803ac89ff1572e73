"""DLL402: once it is fixed, more batches can be kept than there are file descriptors."""

import textwrap

import pytest
from forked_runs import assert_cured, fixed, program

ROWS = """
    class Rows(Dataset):
        def __len__(self):
            return 100

        def __getitem__(self, index):
            return {}
    """
PAIR = "torch.ones(2), index"
RECORD = '{"image": torch.ones(2), "label": index, "name": str(index)}'


def collecting(sample, body):
    lines = ["loader = DataLoader(Rows(), num_workers=1)", "kept = []", body, "print(len(kept))"]
    return program(ROWS.replace("{}", sample), "\n".join(lines))


KEEPING = {
    "append": (PAIR, "for x, y in loader:\n    kept.append(y)", "kept.append(y.clone())"),
    "if it is a tensor": (
        PAIR,
        "def keep(part):\n    kept.append(part.cpu() if torch.is_tensor(part) else part)\n"
        "for x, y in loader:\n    keep(y)\n    if not len(y):\n        keep(len(y))",
        "part.cpu().clone() if",
    ),
    "heap": (PAIR, "import heapq\nfor x, y in loader:\n    heapq.heappush(kept, y)", "heappush(kept, y.clone())"),
    "numpy": (PAIR, "for x, y in loader:\n    kept.append(y.numpy())", "y.clone().numpy()"),
    "extend": (PAIR, "for x, labels in loader:\n    kept.extend(labels)", "label.clone() for label in labels"),
    "extend by cpu": (PAIR, "for x, y in loader:\n    kept.extend(y.cpu())", "y.cpu().clone()"),
    "extend by unbind": (
        PAIR,
        "for x, y in loader:\n    kept.extend(y.unbind(0))",
        "item.clone() for item in y.unbind",
    ),
    "cycle": (
        PAIR,
        "for step, (x, y) in zip(range(100), itertools.cycle(loader)):\n    kept.append(y.item())",
        "cycle(deepcopy(batch) for batch in loader)",
    ),
    "add a list": (PAIR, "for x, y in loader:\n    kept += [y]", "[y.clone()]"),
    "concatenate": (PAIR, "for x, y in loader:\n    kept = kept + [y]", "kept + [y.clone()]"),
    "add rows": (PAIR, "for x, y in loader:\n    kept += list(y)", "[item.clone() for item in y]"),
    "item": (PAIR, "kept = {}\nfor at, (x, y) in enumerate(loader):\n    kept[at] = x[0]", "x[0].clone()"),
    "tuple": (PAIR, "for x, y in loader:\n    kept.append((x.sum(), y))", "(x.sum(), y.clone())"),
    "comprehension": (PAIR, "kept = [y for _, y in loader]", "[y.clone() for _, y in loader]"),
    "list": (PAIR, "kept = list(loader)", "[deepcopy(batch) for batch in loader]"),
    "list of tensors": ("index", "kept = list(loader)", "[batch.clone() for batch in loader]"),
    "columns": (PAIR, "xs, kept = zip(*loader)", "zip(*(deepcopy(batch) for batch in loader))"),
    "extend by a generator": (PAIR, "kept.extend(y for _, y in loader)", "extend(y.clone() for _, y in loader)"),
    "dict of a generator": (PAIR, "kept = dict((at, b[1]) for at, b in enumerate(loader))", "(at, b[1].clone())"),
    "numbered": (PAIR, "kept = list(enumerate(loader))", "deepcopy(batch[1])"),
    "unknown rows": (
        "eval(str(index)),",
        "for (labels,) in loader:\n    for label in labels:\n        kept.append(label)\ntorch.stack(kept)",
        "label.clone() if torch.is_tensor(label) else label",
    ),
    "some fields": (
        RECORD,
        'for batch in loader:\n    kept.append({key: part for key, part in batch.items() if key != "image"})',
        "deepcopy(part)",
    ),
    "a row of each field": (
        RECORD,
        "for batch in loader:\n    kept.append({key: part[0] for key, part in batch.items()})",
        "part[0].clone() if torch.is_tensor(part[0]) else part[0]",
    ),
    "the rows of each field": (
        RECORD,
        'columns = {"image": [], "label": [], "name": kept}\n'
        "for batch in loader:\n    for key, part in batch.items():\n        columns[key].extend(part)",
        "item.clone() if torch.is_tensor(item) else item for item in part",
    ),
    "update from pairs": (
        RECORD,
        'kept = {}\nfor batch in loader:\n    kept.update(dict(zip(batch["name"], batch["label"])))',
        "{key: item.clone() for key, item in zip(",
    ),
    "update from a list of pairs": (
        RECORD,
        'kept = {}\nfor b in loader:\n    kept.update([(n, y) for n, y in zip(b["name"], b["label"])])',
        "(n, y.clone())",
    ),
    "update by keyword": (
        RECORD,
        'for b in loader:\n    row = {}\n    row.update(name=b["name"], label=b["label"])\n    kept.append(row)',
        'update(name=b["name"], label=b["label"].clone())',
    ),
    "a model adds its output": (
        RECORD,
        "class Net(torch.nn.Module):\n    def forward(self, batch):\n"
        '        batch["score"] = torch.ones(1, requires_grad=True) * 2\n'
        "net = Net()\nfor batch in loader:\n    net(batch)\n    kept.append(batch)",
        "batch = deepcopy(batch)",
    ),
    "the CPU is the default device": (
        PAIR,
        'parser = argparse.ArgumentParser()\nparser.add_argument("--device", default="cpu")\n'
        "device = parser.parse_args().device\nfor x, y in loader:\n    kept.append(y.to(device))",
        "y.to(device).clone()",
    ),
    "dict": (RECORD, "for batch in loader:\n    kept.append(batch)", "deepcopy(batch)"),
    "record": (
        RECORD,
        "weight = torch.ones(2, requires_grad=True)\nfor batch in loader:\n"
        '    row = {"score": weight * 2, "label": batch["label"]}\n    kept.append(row)',
        'batch["label"].clone()}',
    ),
    "batch with an output": (
        '{"image": torch.ones(2), "label": index}',
        "weight = torch.ones(2, requires_grad=True)\nfor batch in loader:\n"
        '    batch["score"] = weight * 2\n    kept.append(batch)',
        "batch = deepcopy(batch)",
    ),
    "unknown": (
        "torch.ones(2), eval(str(index))",
        "for x, label in loader:\n    kept.append(label)\ntorch.cat(kept)",
        "deepcopy(label)",
    ),
}


@pytest.mark.parametrize("shape", KEEPING)
def test_what_is_kept_is_a_copy(shape):
    sample, body, expected = KEEPING[shape]
    assert expected in assert_cured("DLL402", collecting(sample, body), "100")


@pytest.mark.parametrize(
    ("body", "result", "expected"),
    [
        ("kept.append(y)\ny.add_(1)", "int(sum(kept))", "5050"),
        ("box = Box()\nbox.update(kept, y)\ny *= 2", "int(sum(kept))", "9900"),
        ("kept.append(y[:1])\nalias = y\nalias += 1", "int(sum(kept))", "5050"),
        ("row = y.numpy()\nkept.append(row)\nnp.multiply(row, 2, row)", "int(np.sum(kept))", "9900"),
        ("kept.append(y)\nrow = np.asarray(y)\nrow = row.clip(0, 1, row)", "int(sum(kept))", "99"),
        ("kept.append(y)\nrow = y.numpy()\nrow = np.sign(row, out=(row,))", "int(sum(kept))", "99"),
        ("kept.append(x)\nleft, right = x.chunk(2, 1)\nleft.zero_()", "int(sum(kept).sum())", "100"),
        ("kept.append(x)\nscaled = x.float()\nscaled /= 2", "int(sum(kept).sum())", "100"),
        ("kept.append(x)\nout = torch.nn.functional.dropout(x, 1.0, True, True)", "int(sum(kept).sum())", "0"),
        ("kept.append(x)\nnet = getattr(torch.nn, 'Drop' + 'out')(1.0, True)\nout = net(x)", "int(kept[0].sum())", "0"),
        ("x.requires_grad_()\nkept.append(x)\nx.sum().backward()", "int(sum(it.grad.sum() for it in kept))", "200"),
    ],
)
def test_it_is_copied_on_arrival_where_the_original_matters(body, result, expected):
    loop = "for x, y in loader:\n" + textwrap.indent(body, "    ")
    text = collecting("torch.ones(2), index", loop).replace("len(kept)", result)
    text = text.replace(
        "def main", "class Box:\n    def update(self, kept, item):\n        kept.append(item)\n\n\ndef main"
    )
    assert_cured("DLL402", text, expected)
    assert fixed("DLL402", text, unsafe_fixes=False) != text


def test_it_is_copied_on_arrival_where_a_model_changes_its_input():
    text = collecting(PAIR, "net = Net()\nfor x, y in loader:\n    kept.append(y)\n    out = net(y)")
    net = "class Net(torch.nn.Module):\n    def forward(self, x):\n        x *= 2\n\n\ndef main"
    assert_cured("DLL402", text.replace("def main", net).replace("len(kept)", "int(sum(kept))"), "9900")


def test_a_batch_whose_name_is_used_again_for_a_part_is_copied_whole():
    loop = "for batch in loader:\n    batch = batch[1]\n    kept.append(batch)\n    batch *= 2"
    assert_cured("DLL402", collecting(PAIR, loop).replace("len(kept)", "int(sum(kept))"), "9900")


@pytest.mark.parametrize("view", ["x[0].numpy().T", "x[0].t().numpy()"])
def test_a_transposed_array_keeps_its_layout(view):
    text = collecting("torch.ones(2, 3)", f"for x in loader:\n    kept.append({view})")
    assert_cured("DLL402", text.replace("len(kept)", "kept[0].flags.f_contiguous"), "True")


def test_a_change_to_another_field_does_not_have_the_whole_batch_copied():
    data = 'class Data(Dataset):\n    def __getitem__(self, i): return {"video": torch.ones(3), "split": torch.ones(1)}'
    main = """
        splits = []
        for batch in DataLoader(Data(), num_workers=2):
            splits.append(batch["split"])
            batch["video"].div_(255)
    """
    assert 'splits.append(batch["split"].clone())' in fixed("DLL402", program(data, main))


def test_it_is_copied_on_arrival_where_an_iterator_keeps_it_and_hands_it_on():
    text = collecting("index", "for y in Recorder(loader, kept):\n    y *= 2").replace("len(kept)", "int(sum(kept))")
    recorder = """class Recorder:
    def __init__(self, loader, kept):
        self.loader, self.kept = loader, kept
    def __iter__(self):
        for batch in self.loader:
            self.kept.append(batch)
            yield batch
def main"""
    assert_cured("DLL402", text.replace("def main", recorder), "9900")


def test_a_batch_that_may_be_none_is_not_cloned():
    text = collecting("torch.ones(2) * index", "for x in loader:\n    kept.append(x)")
    text = text.replace("num_workers=1", "num_workers=1, collate_fn=stack")
    stack = "def stack(rows):\n    return torch.stack(rows) if rows[0].any() else None\ndef main"
    assert_cured("DLL402", text.replace("def main", stack), "100")
