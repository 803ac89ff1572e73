"""Skipping work that an earlier script did must not lose the hazard of a later one."""

import pytest
from analysis.sketches import check_marks

FACTORY = """
# file: data.py
SCALE = 1
def same(x): return x
class Rows(Base):
    def __getitem__(self, i): return self.held(i) * SCALE, i
def make_loader(transform=same, workers=2): return DataLoader(Rows(transform), 8, num_workers=workers)
"""
HEALTHY = """
import data
def main():
    for x, y in data.make_loader(): print(x)
    for x, y in data.make_loader(data.same): print(x)
if __name__ == "__main__": main()
"""
FAULTY = {
    "lambda": """
        if __name__ == "__main__":
            data.make_loader(lambda x: x)  # DLL201
        """,
    "lambda set afterwards": """
        if __name__ == "__main__":
            loader = data.make_loader()
            loader.dataset.held = lambda x: x  # DLL201
            for x, y in loader: print(x)
        """,
    "missing guard": """
        for x, y in data.make_loader(): print(x)  # DLL101
        """,
    "retained batch": """
        if __name__ == "__main__":
            kept = []
            for x, y in data.make_loader(): kept.append(y)  # DLL402?
        """,
    "retained batch in another module": """
        from metrics import collect
        if __name__ == "__main__": collect(data.make_loader())
        # file: metrics.py
        def collect(batches):
            kept = []
            for x, y in batches: kept.append(y)  # DLL402?
        """,
    "guarded global": """
        if __name__ == "__main__":
            data.SCALE = 2  # DLL102
            for x, y in data.make_loader(): print(x)
        """,
    "change while workers run": """
        if __name__ == "__main__":
            loader = data.make_loader()
            for x, y in loader: loader.dataset.held = abs  # DLL604?
        """,
    "guarded strategy": """
        if __name__ == "__main__":
            mp.set_sharing_strategy("file_system")  # DLL401?
            for x, y in data.make_loader(): print(x)
        """,
}


@pytest.mark.parametrize("earlier", [0, 5])
@pytest.mark.parametrize("hazard", FAULTY)
def test_only_the_last_script_has_the_hazard(hazard, earlier):
    healthy = "".join(f"# file: run{number}.py{HEALTHY}" for number in range(earlier))
    faulty = FAULTY[hazard].replace("\n        ", "\n")
    check_marks(f"{FACTORY}{healthy}# file: run_last.py\nimport data{faulty}")
