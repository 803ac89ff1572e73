"""Streams that are shuffled and divided between workers."""

import pytest
from analysis.sketches import check_marks, files_of, sketches
from support import lint

STREAMS = """
## a slice of a list that each worker has shuffled
class Rows(IterableDataset):
    def __iter__(self):
        info, files = get_worker_info(), os.listdir("a")
        random.shuffle(files)  # DLL601
        yield from files[info.id::info.num_workers]
TRAIN(Rows())
## every nth item of one
class Rows(IterableDataset):
    def __iter__(self):
        info, files = get_worker_info(), sorted(os.listdir("a"))
        random.Random(info.seed).shuffle(files)  # DLL601
        for at, file in enumerate(files):
            if at % info.num_workers == info.id: yield file
TRAIN(Rows())
## a part of a permutation
class Rows(IterableDataset):
    def __iter__(self):
        info = get_worker_info()
        order = np.random.permutation(int(input()))  # DLL601
        return itertools.islice(order, info.id, None, info.num_workers)
TRAIN(Rows())
## the workers agree on the order
class Rows(IterableDataset):
    def __iter__(self):
        info, files = get_worker_info(), os.listdir("a")
        random.Random(info.seed - info.id).shuffle(files)
        yield from files[info.id::info.num_workers]
TRAIN(Rows())
## each shuffles its own share
class Rows(IterableDataset):
    def __iter__(self):
        info = get_worker_info()
        files = os.listdir("a")[info.id::info.num_workers]
        random.shuffle(files)
        yield from files
TRAIN(Rows())
## the share goes by content
class Rows(IterableDataset):
    def __iter__(self):
        info, files = get_worker_info(), os.listdir("a")
        random.shuffle(files)
        for at, file in enumerate(files):
            if int(file) % info.num_workers == info.id: yield file
TRAIN(Rows())
## files are shuffled, and the lines of each are divided
class Rows(IterableDataset):
    def __iter__(self):
        info, files = get_worker_info(), os.listdir("a")
        random.shuffle(files)
        for file in files: yield from itertools.islice(open(file), info.id, None, info.num_workers)
TRAIN(Rows())
## an endless stream only samples
class Rows(IterableDataset):
    def __iter__(self):
        info, files = get_worker_info(), os.listdir("a")
        while True:
            random.shuffle(files)
            yield from files[info.id::info.num_workers]
TRAIN(Rows())
"""


@pytest.mark.parametrize("sketch", sketches(STREAMS))
def test_workers_must_agree_on_the_order_that_they_divide(sketch):
    check_marks(sketch)


def test_persistent_workers_are_not_given_one_order_for_all_epochs():
    script = STREAMS.split("\n## ")[1].partition("\n")[2].replace("Rows())", "Rows(), persistent_workers=True)")
    (finding,) = lint(files_of(script), select=["DLL601"])
    assert "same order" in finding.no_fix_reason
