"""The README, its example and the developers' script do what they say."""

import re
import shlex
import shutil
import subprocess
import sys

from support import REPOSITORY, TWO_FILES, command, write

from dllint.registry import all_rules

README = (REPOSITORY / "README.md").read_text(encoding="utf-8")


def test_the_table_lists_every_rule_with_its_page_and_summary():
    rows = re.findall(r"^\| \[(DLL\d+)\]\((\S+)\) \| (\S+) \| (.+) \|$", README, re.MULTILINE)
    summaries = [" ".join(rule.page().split("\n\n")[1].split()) for rule in all_rules()]
    assert rows == [
        (rule.code, f"rules/{rule.module}.md", rule.name, summary)
        for rule, summary in zip(all_rules(), summaries, strict=True)
    ]


def test_every_page_is_linked_and_every_link_leads_somewhere():
    pages = sorted((REPOSITORY / "docs").glob("*.md"))
    assert [page.name for page in pages if f"(docs/{page.name})" not in README] == []
    broken = [
        f"{page.name}: {link}"
        for page in (REPOSITORY / "README.md", *pages)
        for link in re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text(encoding="utf-8"))
        if not (page.parent / link).exists()
    ]
    assert broken == []


def test_the_sample_output_is_real():
    finding, loader = re.findall(r"```text\n(.*?)```", README, re.DOTALL)
    assert finding in command(REPOSITORY, "examples", "--no-cache").stdout
    assert loader in command(REPOSITORY, "loaders", "examples", "--no-cache").stdout
    changed = re.search(r"```diff\n(.*?)```", README, re.DOTALL)[1].splitlines()
    assert set(changed) <= set(command(REPOSITORY, "examples", "--diff", "--no-cache").stdout.splitlines())


def test_the_example_is_cured(tmp_path):
    example = shutil.copytree(REPOSITORY / "examples", tmp_path / "examples")
    assert command(example, "--fix", "--unsafe-fixes", "--no-cache").returncode == 0
    done = subprocess.run([sys.executable, "train.py"], cwd=example, capture_output=True, text=True, check=True)
    assert done.stdout == "16 distinct samples of 16\n"


def test_comparing_two_versions_shows_what_is_gained_and_lost(tmp_path):
    write(tmp_path / "squares", TWO_FILES)
    dllint = shlex.join([sys.executable, "-m", "dllint", "check", "--select"])
    script = REPOSITORY / "scripts" / "compare_findings.py"
    arguments = [sys.executable, script, f"{dllint} DLL401", f"{dllint} DLL201", tmp_path]
    done = subprocess.run(arguments, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert [line.split("]")[0] for line in done.stdout.splitlines()] == [
        "+ squares/data.py:6: error[DLL201",
        "- squares/train.py:7: note[DLL401",
        "1 gained, 1 lost",
    ]
