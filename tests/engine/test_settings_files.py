import pytest
from support import TWO_FILES, inside, lint, write

from dllint import UsageError, lint_paths
from dllint.engine.configuration import Configuration, Overrides
from dllint.project.versions import VersionRange

IGNORING = '# r\u00e9glages\r\nignore = ["DLL201"]\r\n'


def load_settings(root, overrides):
    return Configuration(root, overrides).combined()


def lambdas(files, paths=".", **options):
    return [finding.filename for finding in lint(files, paths, **options) if finding.code == "DLL201"]


def selected(folder, text, **flags):
    codes = load_settings(write(folder, {"dllint.toml": text}), Overrides(**flags)).selected
    return sorted({"DLL001", "DLL101", "DLL201"}.intersection(codes))


@pytest.mark.parametrize(
    ("text", "flags", "codes"),
    [
        ("", {}, ["DLL001", "DLL101", "DLL201"]),
        ('select = ["DLL1", "lambda-in-worker"]', {}, ["DLL101", "DLL201"]),
        ('select = ["dll201"]\nignore = ["DLL2"]', {}, ["DLL201"]),
        ('select = ["DLL201"]\nignore = ["lambda-in-worker"]', {}, []),
        ('ignore = ["DLL201"]', {"select": ["DLL2"]}, ["DLL201"]),
        ('ignore = ["DLL201"]', {"ignore": ["DLL1"]}, ["DLL001"]),
        ('ignore = ["DLL201"]', {"config": ['ignore = ["DLL0"]']}, ["DLL101", "DLL201"]),
    ],
)
def test_selection(tmp_path, text, flags, codes):
    assert selected(tmp_path, text, **flags) == codes


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_settings_as_windows_editors_save_them(tmp_path, encoding):
    assert selected(tmp_path, IGNORING.encode(encoding)) == ["DLL001", "DLL101"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("selct = []", "unknown setting `selct`; did you mean `select`"),
        ("start_methods = []", "did you mean `start-methods`"),
        ("src = []", "did you mean `source-roots`"),
        ('select = "DLL201"', r'`select` must be a list of strings, as in \["DLL201"\]'),
        ('ignore = ["lambda-in-workers"]', "did you mean `lambda-in-worker`"),
        ('start-methods = ["spwan"]', "did you mean `spawn`"),
        ("start-methods = []", "at least one"),
        ('per-file-ignores = ["a"]', "must be a table"),
        ('per-file-ignores = { "a.py" = ["E501"] }', "unknown rule `E501`"),
        ('source-roots = ["scr"]', "no folder `scr`; did you mean `src`"),
        ('loader-factories = ["make loader"]', "not a dotted name"),
        ('target-version = "3.13"', "unknown target version `3.13`; did you mean `py313`"),
        ('platform = ["mac"]', "did you mean `macos`"),
        ('assume-workers = "yes"', "must be true or false"),
        ('fail-on = "warn"', "did you mean `warning`"),
        ("select = [", "not valid TOML"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, message):
    write(tmp_path, {"pyproject.toml": f"[tool.dllint]\n{text}\n", "src/a.py": ""})
    with pytest.raises(UsageError, match=f"pyproject.toml.*{message}"):
        load_settings(tmp_path, Overrides())


def test_a_broken_pyproject_with_nothing_for_us_is_not_our_concern():
    assert lambdas(TWO_FILES | {"pyproject.toml": "[project\n"}) == ["data.py"]


@pytest.mark.parametrize(
    "line",
    ['exclude = ["data.py"]', 'per-file-ignores = { "d*.py" = ["DLL2"] }', 'start-methods = ["fork"]', IGNORING],
)
def test_each_way_to_silence_a_finding_in_settings(line):
    assert lambdas(TWO_FILES | {"pyproject.toml": f"[tool.dllint]\n{line}"}) == []
    assert lambdas(TWO_FILES | {"pyproject.toml": f"[tool.dllint]\n{line}", "dllint.toml": ""}) == ["data.py"]


def test_settings_apply_by_folder():
    files = {f"{folder}/{name}": text for folder in ("strict", "lax") for name, text in TWO_FILES.items()}
    files |= {"dllint.toml": IGNORING, "strict/dllint.toml": ""}
    assert lambdas(files) == ["strict/data.py"]
    assert lambdas(files, ["strict/data.py", "lax/data.py"]) == ["strict/data.py"]


def test_start_methods_are_those_of_the_script_that_runs():
    files = {f"{folder}/{name}": text for folder in ("forked", "any") for name, text in TWO_FILES.items()}
    assert lambdas(files | {"pyproject.toml": "", "forked/dllint.toml": 'start-methods = ["fork"]'}) == ["any/data.py"]


@pytest.mark.parametrize("settings", ["", '[tool.dllint]\nsource-roots = ["../lib/src"]'])
@pytest.mark.parametrize("path", [".", "app", "app/train.py"])
def test_a_package_sees_its_siblings(settings, path):
    files = {".git/HEAD": "", "lib/pyproject.toml": "", "lib/src/data.py": TWO_FILES["data.py"]}
    files |= {"app/pyproject.toml": settings, "app/train.py": TWO_FILES["train.py"]}
    assert lambdas(files, path) == ["lib/src/data.py"]


def test_what_cannot_be_honoured_is_told(tmp_path):
    files = {"lib/a.py": "", "repo/.git/HEAD": "", "repo/app/dllint.toml": 'source-roots = ["../../lib"]'}
    with inside(write(tmp_path, files | {"repo/other/dllint.toml": "selct = []"}) / "repo"):
        assert sorted(lint_paths("app").warnings) == [
            "app/dllint.toml: `source-roots`: `../../lib` is outside the project, so it is not read",
            "other/dllint.toml: unknown setting `selct`; did you mean `select`?",
        ]
        with pytest.raises(UsageError, match="selct"):
            lint_paths(".")


def test_a_value_that_is_not_utf8_is_refused(tmp_path):
    with pytest.raises(UsageError, match="`exclude` is not valid UTF-8"):
        selected(tmp_path, 'exclude = ["donn\u00e9es"]'.encode("cp1252"))


@pytest.mark.parametrize(
    ("requires", "flags", "methods"),
    [
        (">=3.9", {}, ("fork", "spawn", "forkserver")),
        (">=3.10,<3.14", {}, ("fork", "spawn")),
        ("~=3.12.1", {"platforms": ["linux"]}, ("fork",)),
        ("~=3.12", {"platforms": ["linux"]}, ("fork", "forkserver")),
        ("==3.12.*", {"platforms": ["linux"], "target_versions": ["py314"]}, ("forkserver",)),
        (">=4", {}, ("spawn", "forkserver")),
        ("nonsense", {"platforms": ["windows"]}, ("spawn",)),
        (">=3.9", {"platforms": ["windows"], "start_methods": ["fork"]}, ("fork",)),
    ],
)
def test_start_methods_follow_from_platforms_and_versions(tmp_path, requires, flags, methods):
    write(tmp_path, {"pyproject.toml": f'[project]\nrequires-python = "{requires}"'})
    assert load_settings(tmp_path, Overrides(**flags)).start_methods == methods


@pytest.mark.parametrize(
    ("files", "lowest", "highest"),
    [
        ({"requirements.txt": "torchvision==0.8.2\n# torch==1.2\npytorch-lightning==1.1\n"}, None, None),
        ({"requirements.txt": "numpy\r\ntorch==1.7.1+cu110\r\n".encode("utf-16")}, (1, 7), (1, 7)),
        ({"requirements.txt": "numpy  # any\rtorch==1.7.1\r"}, (1, 7), (1, 7)),
        ({"requirements/base.txt": "torch >= 1.4, < 1.9 ; python_version < '3.8'"}, (1, 4), (1, 8)),
        ({"requirements.txt": "torch==1.7.1", "requirements-new.txt": "torch>=2"}, (1, 7), None),
        ({"environment.yml": "dependencies:\n  - pytorch=1.6.0=py3.7_cuda10.1"}, (1, 6), (1, 6)),
        ({"pyproject.toml": '[project]\ndependencies = ["torch~=2.1.0"]'}, (2, 1), (2, 1)),
        (
            {"pyproject.toml": '[tool.poetry.dependencies]\ntorch = {version = "1.8.1"}'},
            (1, 8),
            (1, 8),
        ),
        ({"setup.py": "setup(install_requires=['torch<=1.8.0', 'numpy==1.19'])"}, None, (1, 8)),
    ],
)
def test_the_pin_on_torch(tmp_path, files, lowest, highest):
    assert load_settings(write(tmp_path, files), Overrides()).torch_versions == VersionRange(lowest, highest)


def test_a_finding_is_in_scope_by_its_culprit_or_its_route():
    files = TWO_FILES | {"other.py": "x = 1\n"}
    assert [lambdas(files, name) for name in ("data.py", "train.py", "other.py")] == [["data.py"], ["data.py"], []]


def test_patterns_count_from_the_settings_file(tmp_path):
    files = {f"src/{name}": text for name, text in TWO_FILES.items() if name.endswith(".py")}
    write(tmp_path, files | {"dllint.toml": 'exclude = ["src/data.py"]\nselect = ["DLL201"]'})
    with inside(tmp_path / "src"):
        assert lint_paths(".").findings == []
        assert [finding.filename for finding in lint_paths(".", exclude=[]).findings] == ["data.py"]


@pytest.mark.parametrize(
    ("comment", "silenced"),
    [
        ("# dllint: ignore[DLL201]", True),
        ("# why  #dllint:ignore[DLL101, lambda-in-worker] because", True),
        ("# dllint: ignore", True),
        ("# noqa: E731,DLL201", True),
        ("# noqa", True),
        ("\n# dllint: ignore-file[DLL2]", True),
        ("\n# dllint: ignore-file", True),
        ("# noqa: E731", False),
        ("# dllint: ignore[DLL101]", False),
        ("# dllint: ignore[]", False),
        ("\n# dllint: ignore[DLL201]", False),
        ('; text = "# dllint: ignore-file"', False),
    ],
)
def test_suppression_comments(comment, silenced):
    files = TWO_FILES | {"data.py": TWO_FILES["data.py"].replace("* value", f"* value {comment}")}
    assert lambdas(files) == ([] if silenced else ["data.py"])
