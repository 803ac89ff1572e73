"""DLL102's fixes for a variable that cannot move, run on real torch under spawn."""

import subprocess
import sys

import pytest
from support import fix, write

DATA = """
from torch.utils.data import DataLoader, Dataset
{imports}

class Data(Dataset):
    def __init__(self, opt=None):
        self.options = opt

    def __len__(self):
        return 2

    def __getitem__(self, index):
        return index * {factor}
"""
LOADER = 'print([it.item() for it in DataLoader(Data({}), num_workers=1, multiprocessing_context="spawn")])'
OPTIONS = 'parser = argparse.ArgumentParser()\nparser.add_argument("--gain", default=3)\nopt = parser.parse_args()'


def fixed_and_run(folder, files):
    after = fix(files, select=["DLL102"])
    done = subprocess.run([sys.executable, "main.py"], cwd=write(folder, after), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return after["main.py"], done.stdout.strip()


def test_a_method_reads_its_own_attribute_in_place_of_the_scripts_variable(tmp_path):
    body = f"{OPTIONS}\n{LOADER.format('opt')}".replace("\n", "\n    ")
    before = DATA.format(imports="import argparse", factor="opt.gain") + f'if __name__ == "__main__":\n    {body}\n'
    after, output = fixed_and_run(tmp_path, {"main.py": before})
    assert after == before.lstrip().replace("* opt.gain", "* self.options.gain")
    assert output == "[0, 3]"


def test_options_that_other_modules_import_are_updated_in_place(tmp_path):
    files = {
        "config.py": f"import argparse\n{OPTIONS}\n",
        "data.py": DATA.format(imports="from config import opt", factor="opt.gain"),
        "main.py": "from torch.utils.data import DataLoader\nfrom config import opt\nfrom data import Data\n"
        f'def main():\n    opt.gain = int("5")\n    {LOADER.format("")}\nif __name__ == "__main__":\n    main()\n',
    }
    after, output = fixed_and_run(tmp_path, files)
    assert "vars(opt).update(vars(main_opt))" in after
    assert output == "[0, 5]"


def test_an_init_function_is_wrapped_where_the_script_names_it(tmp_path):
    main = DATA.format(imports="import random, factory", factor="1") + "def start(worker):\n    random.seed(seed)\n"
    main += 'if __name__ == "__main__":\n    seed = random.random()\n'
    main += "    print(len(list(factory.make(Data(), start))))\n"
    factory = "from torch.utils.data import DataLoader\ndef make(data, init):\n"
    factory += '    return DataLoader(data, num_workers=1, worker_init_fn=init, multiprocessing_context="spawn")\n'
    assert fixed_and_run(tmp_path, {"main.py": main, "factory.py": factory})[1] == "2"


def test_a_variable_that_a_parameter_hides_is_sent(tmp_path):
    main = DATA.format(imports="import random", factor="gain") + f"def main(gain):\n    {LOADER.format('')}\n"
    main += 'if __name__ == "__main__":\n    gain = random.randint(3, 3)\n    main(5)\n'
    assert fixed_and_run(tmp_path, {"main.py": main})[1] == "[0, 3]"


def test_a_dict_of_settings_is_updated_in_place(tmp_path):
    files = {
        "tools/config.py": "opt = {}\ndef load():\n    opt.update(gain=int('5'))\n",
        "data.py": DATA.format(imports="from tools.config import opt", factor='opt["gain"]')
        + f"def show():\n    {LOADER.format('')}\n",
        "main.py": 'import data, tools.config\nif __name__ == "__main__":\n    tools.config.load()\n    data.show()\n',
    }
    assert fixed_and_run(tmp_path, files)[1] == "[0, 5]"


@pytest.mark.parametrize(
    ("made", "gain", "setting"),
    [
        ("class Settings:\n    gain = 1\nCFG = Settings()", "CFG.gain", "config.CFG.gain = len(given) + 3"),
        ("CFG = {'gain': 1}", "CFG['gain']", "config.CFG.update(gain=len(given) + 3)"),
    ],
)
def test_settings_that_workers_read_under_two_names_are_updated_in_place(tmp_path, made, gain, setting):
    files = {
        "config.py": made,
        "data.py": DATA.format(imports="import config\nfrom config import CFG", factor=f"{gain} * config.{gain}"),
        "main.py": "import sys\nfrom torch.utils.data import DataLoader\nimport config\nfrom data import Data\n"
        f"def main(given):\n    {setting}\n    {LOADER.format('')}\n"
        "if __name__ == '__main__':\n    main(sys.argv[1:])",
    }
    assert fixed_and_run(tmp_path, files)[1] == "[0, 9]"


@pytest.mark.parametrize(
    ("made", "setting", "gain"),
    [
        ("@dataclasses.dataclass(slots=True)\nclass C:\n    gain: int = 1\nCFG = C()", "CFG.gain = 3", "CFG.gain"),
        ("CFG = collections.Counter(gain=1)", "CFG['gain'] = 3", "CFG['gain']"),
    ],
)
def test_what_an_update_would_get_wrong_is_assigned(tmp_path, made, setting, gain):
    files = {
        "config.py": f"import collections, dataclasses\n{made}",
        "data.py": DATA.format(imports="import config", factor=f"config.{gain}"),
        "main.py": "from torch.utils.data import DataLoader\nfrom config import CFG\nfrom data import Data\n"
        f"def main(given):\n    {setting} + len(given)\n    {LOADER.format('')}\n"
        "if __name__ == '__main__':\n    import sys\n    main(sys.argv[1:])",
    }
    assert fixed_and_run(tmp_path, files)[1] == "[0, 3]"
