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
    "path = f'{os.listdir()[0]}/run.yaml'.replace('/./', '/')\n"
    "config = yaml.safe_load(open(path)) if path.endswith('.yaml') else {'name': 'Local'}",
    "config = yaml.safe_load(''.join(open('run.yaml').readlines()))",
    "import pkg_resources\nconfig = yaml.safe_load(open(pkg_resources.resource_filename('acme', 'run.yaml')))",
    "parser = argparse.ArgumentParser()\n"
    "parser.add_argument('--run', type=lambda path: yaml.safe_load(open(path)), default='run.yaml')\n"
    "config = parser.parse_args().run",
    "given = argparse.Namespace(**yaml.safe_load(open('run.yaml')))\n"
    "argparse.ArgumentParser().parse_args(namespace=given)\nconfig = vars(given)",
    "config = vars(argparse.ArgumentParser().parse_args([], argparse.Namespace(**json.load(open('run.json')))))",
    "config = dict([yaml.safe_load(open('run.yaml')).popitem()])",
]


@pytest.mark.parametrize("name", ["Plain", "Local"])
@pytest.mark.parametrize("way", WAYS)
def test_the_config_chooses_the_dataset(way, name):
    check_marks(PROGRAM.format("  # DLL201" * (name == "Local"), way, name=name))


@pytest.mark.parametrize("name", ["Plain", "Local"])
def test_the_documents_of_one_file_are_merged(name):
    way = "config = {key: it for part in yaml.safe_load_all(open('parts.yaml')) for key, it in part.items()}"
    parts = f"# file: parts.yaml\nrate: 1\n---\nname: {name}\n"
    check_marks(PROGRAM.format("  # DLL201" * (name == "Local"), way, name="Plain") + parts)
