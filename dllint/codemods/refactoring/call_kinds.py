"""What a call of a library may do, for code that is moved or run again.

The patterns match a call's full name, such as `numpy.random.seed`, or `.name` for a method of some value.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Collection, Iterable

from dllint.codemods import scopes
from dllint.codemods.edits.calls import find_argument
from dllint.codemods.edits.editor import Editor
from dllint.codemods.refactoring.expressions import called_name, is_literally, last_name, library_name, receiver
from dllint.libraries import registry
from dllint.simulation import knowledge
from dllint.simulation.randomness import seed_globals
from dllint.syntax import nodes as n
from dllint.syntax.walk import is_same_code, walk

PURE = re.compile(
    r"(abs|all|any|bool|dict|enumerate|filter|float|frozenset|getattr|hasattr|int|isinstance|len|list|map|max|min"
    r"|range|reversed|round|set|sorted|str|sum|tuple|type|vars|zip|slice|object|property|staticmethod|classmethod"
    r"|(argparse|collections|typing|enum|dataclasses|math|re|functools|operator|types|string)\..*|pathlib\.\w+"
    r"|os\.path\.(join|dirname|basename|abspath|realpath|split|splitext|normpath|expanduser)|logging\.getLogger"
    r"|(torch|numpy)\.(tensor|array|asarray|arange|zeros|ones|full|eye|linspace|device|dtype|stack|cat|no_grad)"
    r"|abc\.abstractmethod|contextlib\.contextmanager|\.setter|torch\.inference_mode|\{set\}"
    r"|torch\.cuda\.(is_available|device_count)|(os|multiprocessing)\.cpu_count|torchvision\.transforms\..*"
    r"|\.(add_argument\w*|add_mutually_exclusive_group|add_(sub)?parsers?|set_defaults|parse_(known_)?args|split|join"
    r"|format|strip|lower|upper|replace|keys|values|items|get|append|extend|update|add|resolve|reshape|view|float))"
)
RANDOM = re.compile(
    r"(?i).*(\brand|_rand|shuffle|permutation|default_rng|\.(r?sample|rvs)$|train_test_split|\.(uniform|normal)_).*"
    r"|torch\.(normal|bernoulli|multinomial|poisson)|sklearn\.datasets\.make_\w+"
    r"|sklearn\.\w+\.(\w*KMeans|\w*GaussianMixture|TSNE)"
    r"|torch\.nn\.(init\.(?!zeros_|ones_|constant_|eye_|dirac_)|Lazy|Linear|Bilinear|Conv|Embedding|LSTM|GRU|RNN|Transf|Multihead).*"
)
PARSING = re.compile(r"\.parse_(known_)?args")
# `{set}` stands for going through a set, whose order differs from one process to another.
VOLATILE = re.compile(
    r"input|hash|id|\{set\}|sys\.stdin\..*|(time|datetime|uuid|tempfile|secrets)\..*|os\.(getpid|urandom)"
    # Some of these draw numbers as they are fitted, by their options or the size of the data.
    r"|sklearn\.(decomposition|ensemble|manifold|neural_network|random_projection|tree)\..*"
)
WRITING = re.compile(
    r"os\.(mkdir|remove|rename|replace|unlink|symlink|system|chdir)|shutil\..*|subprocess\..*"
    r"|.*\.((im)?save\w*|dump|(im)?write\w*|tofile|unlink|rename|touch|rmdir|commit|FileHandler)"
    r"|\.to_(csv|pickle|json|parquet|hdf|feather|excel|sql)"
    r"|wandb\.init|.*init_process_group|.*set_start_method|.*SummaryWriter"
)
# A worker that repeats one of these logs a run of its own, or waits for the other ranks for ever.
ONCE_ONLY = re.compile(r"wandb\.init|mlflow\.start_run|.*init_process_group")
FETCHING = re.compile(r"(?i).*(extract|download|urlretrieve|clone_from)\w*")
PRINTING = re.compile(r"print|pprint\.pp\w*")
OUTPUT = re.compile(r"print|pprint\..*|logging\.(info|debug|warning)|\.(info|debug|warning)")
CONFIGURES_LOGS = re.compile(r"logging\.(basicConfig|disable|config\.\w+)|\.(setLevel|addHandler|addFilter)")
# Settings of one process that change what its code computes. A worker has them only if it makes the same call.
SETTINGS = re.compile(
    r"sys\.setrecursionlimit|copyreg\..*|locale\.setlocale|decimal\.\w*context|csv\.(field_size_limit|register_dialect)"
    r"|.*\.(set_default_\w+|set_\w+_backend|set_printoptions|set_option|set_flush_denormal|register_\w+_opener|seterr)"
    r"|mimetypes\.(add_type|init)|torch\.(set_float32_matmul_precision|use_deterministic_algorithms)"
    r"|torch\.(autograd\.)?set_grad_enabled"
    r"|(PIL|Bio|nltk|h5py|pandas|sqlite3|jax|warnings)\.(.*\.)?(register|set_|enable|disable)\w*"
    r"|socket\.setdefaulttimeout|urllib\.request\.install_opener|gettext\.install|time\.tzset|sys\.set_int_max\w+"
    r"|.*add_safe_globals|codecs\.register\w*|yaml\.\w*\.?add_\w+|warnings\.\w*filter\w*"
)
# How any library names such a call, after its package.
_SETS_UP = r"\.(.*\.)?((?i:set|use|enable|disable|register|configure)(_\w+|[A-Z]\w*)?|path\.(append|insert))"
# The libraries whose settings are all listed above, or bear only on what the parent computes and shows.
_KNOWN_LIBRARIES = sys.stdlib_module_names | frozenset(
    {"torch", "torchvision", "numpy", "matplotlib", "seaborn", "tqdm", "wandb", "mlflow", "torchinfo", "torchsummary"}
)
# Workers inherit what these do, but an import below may depend on it.
BEFORE_IMPORTS = re.compile(r"os\.(environ\.(set|upd|pop).*|putenv|chdir|system)|subprocess\..*|sys\.path\..*|site\..*")
# These may install or build any module.
RUNS_COMMAND = re.compile(
    r"os\.(system|popen|spawn\w+|posix_spawn\w?)|(subprocess|pip|ensurepip|runpy|setuptools|py_compile|compileall)\..*"
    r"|torch\.utils\.cpp_extension\..*"
)
# No setting changes what these do.
BEFORE_SETTINGS = re.compile(r"(torch|numpy|random)\..*(seed\w*|empty_cache)")
# What these make has a position or a state, which any use of it may move on.
STATEFUL = re.compile(
    r"open|iter|map|filter|zip|(gzip|io)\.open|csv\..*|itertools\..*|collections\.defaultdict"
    r"|.*\.(default_rng|RandomState|Random|Generator)"
)
_OF_PROCESS = ("environ", "getenv", "expandvars", "argv")
ASKS_FOR_FILE = re.compile(r".*\.(exists|is_?file|is_?dir)")
_CHANGING_METHOD = re.compile(
    r"(append|extend|insert|remove|pop|clear|update|sort|reverse|shuffle|fit|discard|seed|merge|register|build|add|set"
    r"|load)(?![a-z])\w*|setdefault|popitem|subtract|partial_fit|\w*[^_]_"
)
# These give a model back, changed in place. For a tensor they may give the same one.
CASTS = frozenset({"to", "cuda", "cpu", "half", "float", "double", "bfloat16", "eval", "train"})
LEAVES_ARGUMENT = re.compile(
    r"(?i)(p?print|save|dump|(im)?show|plot|log|info|debug|warn|error|(im)?write|summary|watch|makedirs|mkdir|remove"
    r"|rmtree|copy$|chdir|system|exit|sleep|set_|[xy](label|lim|ticks|scale)|title|figure|scatter|hist|\w*seed|clip_grad|all_|broadcast)\w*"
)
READING_METHOD = re.compile(
    r"(print|save|dump|show|plot|log|info|debug|warn|error|write|to_|summary|close|head|describe)\w*"
)


def settings_of(libraries: Collection[str]) -> re.Pattern[str]:
    """The known settings, and all that are named like one in these libraries. Torch's serve the training itself."""
    others = sorted(set(libraries) - {"torch", *sys.stdlib_module_names})
    return re.compile("|".join([SETTINGS.pattern, *(f"(?!.*[sS]eed){it}{_SETS_UP}" for it in others)]))


def changes_its_receiver(method: str) -> bool:
    return bool(_CHANGING_METHOD.fullmatch(method)) and method not in knowledge.OTHER_CONSTRUCTORS


def may_be_a_setting(command: str) -> bool:
    """Whether a library's call, made only for its effect, may leave something behind that workers would go without."""
    is_known = command.partition(".")[0] in _KNOWN_LIBRARIES
    return not (is_known or any(it.fullmatch(command) for it in (WRITING, OUTPUT)) or seeds_globals(command))


def is_predictable(call: str) -> bool:
    """Whether `RANDOM` would tell if it drew numbers."""
    return bool(PURE.fullmatch(call)) or call in scopes.BUILTINS or call.partition(".")[0] in _KNOWN_LIBRARIES


def is_installed(package: str) -> bool:
    """Whether it is a library that dllint knows, and so nothing that the program makes."""
    modelled = (it.partition(".")[0] for it in (*registry.FUNCTIONS, *registry.CONSTRUCTORS))
    return package in _KNOWN_LIBRARIES or package in modelled


def seeds_globals(call: str) -> bool:
    """Whether it is known to seed the generators that torch seeds again in each worker."""
    return any(seed_globals in functions for _, functions in registry.models_of_call(call))


def reads_environment(editor: Editor, roots: Iterable[n.Node]) -> bool:
    """Whether it mentions the environment's variables or the command line."""
    named = (it for it in walk(roots) if isinstance(it, n.Name | n.Attribute) and last_name(it) in _OF_PROCESS)
    return any(library_name(editor, it) for it in named)


def writes_a_file(node: n.Node) -> bool:
    """Whether it opens one for writing, or makes a folder in a way that fails the second time."""
    if not isinstance(node, n.Call):
        return False
    if called_name(node) == "basicConfig":
        return find_argument(node, "filemode") is not None
    if called_name(node) in ("makedirs", "mkdir"):
        tolerance = find_argument(node, "exist_ok")
        return not (tolerance and isinstance(tolerance.value, n.Constant) and tolerance.value.value)
    modes = (argument.value.value for argument in node.args if isinstance(argument.value, n.Constant))
    is_written = any(isinstance(mode, str) and re.fullmatch(r"[wax][bt+]*|r[bt]?\+b?", mode) for mode in modes)
    if isinstance(node.func, n.Name) and (given := find_argument(node, "mode", 1)):
        is_written |= not isinstance(given.value, n.Constant)
    return is_written and called_name(node).endswith(("open", "File"))


def happens_once(editor: Editor, write: n.Node) -> bool:
    """Whether it is made only where its path is missing, as in `if not exists(folder): makedirs(folder)`."""
    branches = (it for it in editor.ancestors(write) if isinstance(it, n.Branch))
    refuted = (it for branch in branches if not scopes.contains(branch.test, write) for it in _refuted_by(branch.test))
    asked = (it for it in refuted if called_name(it) in ("exists", "isdir", "is_dir"))
    return any(is_same_code(_path_given(it), _path_given(write)) for it in asked)


def _refuted_by(test: n.Expr) -> list[n.Expr]:
    """The expressions that are false wherever the test holds."""
    if isinstance(test, n.Boolean) and test.operator == "and":
        return [it for operand in test.operands for it in _refuted_by(operand)]
    if isinstance(test, n.Compare) and test.operators in (("==",), ("is",)):
        return [test.operands[0]] if is_literally(test.operands[1], False) else []
    return [test.operand] if isinstance(test, n.Unary) and test.operator == "not" else []


def _path_given(call: n.Node) -> n.Expr:
    """The `folder` of `os.makedirs(folder)` and of `folder.mkdir()`."""
    assert isinstance(call, n.Call)
    path = call.args[0].value if call.args and not call.args[0].keyword else receiver(call)
    return path or call
