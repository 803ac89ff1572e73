"""The ways in which programs get at a config's text."""

import pytest
from analysis.sketches import check_marks

PROGRAM = """
import yaml, ruamel_yaml
from pathlib import Path
class Plain(Base): pass
class Local(Base):
    def __init__(self): self.step = lambda x: x{}
{}
TRAIN({{"Plain": Plain, "Local": Local}}[config["name"]]())
# file: run.json
{{"name": "{name}"}}
# file: noted.json
{{"name": "{name}"}}  // why
# file: run.yaml
name: {name}
"""
WAYS = [
    "with Path('run.json').open('rt') as file: config = json.load(file, object_hook=collections.OrderedDict)",
    "config = json.loads(Path('run.json').read_text())",
    "config = yaml.safe_load(Path('run.yaml').read_text())",
    "config = ruamel_yaml.load(open('run.yaml'))",
    "text = ''\nfor line in open('noted.json'): text += line.split('//')[0] + '\\n'\nconfig = json.loads(text)",
]


@pytest.mark.parametrize("name", ["Plain", "Local"])
@pytest.mark.parametrize("way", WAYS)
def test_the_config_chooses_the_dataset(way, name):
    check_marks(PROGRAM.format("  # DLL201" * (name == "Local"), way, name=name))
