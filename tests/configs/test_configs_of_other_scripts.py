"""A script is not judged with a config that it would stop on, where it gets past that place with another."""

import pytest
from analysis.sketches import check_marks, sketches

READS = """
import yaml
parser = argparse.ArgumentParser()
parser.add_argument("config")
config = yaml.safe_load(open(parser.parse_args().config))
class Plain(Base): pass
class Local(Base):
    def __init__(self): self.step = lambda x: x{}
""".format
LOADS = 'TRAIN({"Plain": Plain, "Local": Local}[config["name"]]())'
GIN = """
import gin
class Plain(Base): pass
@gin.configurable
class Local(Base):
    def __init__(self, size=1): self.step = lambda x: x{}
@gin.configurable
def train(name, rate):
    for batch in DataLoader({{"Plain": Plain, "Local": Local}}[name](), num_workers=2): pass
if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("config")
    parser.add_argument("--size", type=int)
    args = parser.parse_args()
    gin.parse_config_file(args.config)
    gin.bind_parameter("Local.size", args.size)
    train()
# file: a.gin
train.name = "Plain"
train.rate = 1
# file: b.gin
train.name = "Local"
""".format

CASES = f"""
## one config lacks a key
{READS("")}
print(config["rate"])
{LOADS}
# file: a.yaml
{{name: Plain, rate: 1}}
# file: b.yaml
name: Local
## every config lacks it, so something else gives it
{READS("  # DLL201")}
print(config["rate"])
{LOADS}
# file: a.yaml
name: Plain
# file: b.yaml
name: Local
## the key is read only under a flag, or with a handler
{READS("  # DLL201")}
if input(): print(config["rate"])
try: print(config["rate"])
except KeyError: pass
{LOADS}
# file: a.yaml
{{name: Plain, rate: 1}}
# file: b.yaml
name: Local
## the key is read after the workers have started
{READS("  # DLL201")}
{LOADS}
print(config["rate"])
# file: a.yaml
{{name: Plain, rate: 1}}
# file: b.yaml
name: Local
## one config leads to an argument that this script leaves out
{READS("")}
def prepare(config, cluster=None):
    if config["name"] == "Local": print(cluster["size"])
prepare(config)
{LOADS}
# file: a.yaml
name: Plain
# file: b.yaml
name: Local
## the config that it stops on comes first, and names the same class
{READS("  # DLL201")}
assert config["stage"] == "fit"
{LOADS}
# file: a.yaml
{{name: Local, stage: predict}}
# file: b.yaml
{{name: Local, stage: fit}}
## one gin file leaves a parameter unbound
{GIN("")}
## both gin files bind it
{GIN("  # DLL201")}
train.rate = 2
## a hook that this script never calls has no valid settings
class Data:
    def __init__(self, workers): self.workers = workers
    def fit_loader(self): return DataLoader(Base(), num_workers=self.workers)
    def score_loader(self): return DataLoader(Base(), num_workers=2)
if __name__ == "__main__":
    for batch in Data(None).score_loader(): pass
# file: fit.py
from main import Data
if __name__ == "__main__":
    for batch in Data(2).fit_loader(): pass
## the key is read between building the loader and starting it
{READS("")}
if __name__ == "__main__":
    loader = DataLoader({{"Plain": Plain, "Local": Local}}[config["name"]](), num_workers=2)
    print(config["rate"])
    for batch in loader: pass
# file: a.yaml
{{name: Plain, rate: 1}}
# file: b.yaml
name: Local
## one config leaves a setting for the command line to fill in
{READS("  # DLL201")}
assert config["weights"]
{LOADS}
# file: a.yaml
{{name: Plain, weights: a.pt}}
# file: b.yaml
{{name: Local, weights: null}}
"""


@pytest.mark.parametrize("sketch", sketches(CASES))
def test_findings(sketch):
    check_marks(sketch)
