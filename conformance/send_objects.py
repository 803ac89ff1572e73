"""Makes each object of a list, sends it to a real forkserver process, and prints what happened as JSON.

In a list, a line that imports applies to those below it, up to the next empty line. A line that begins with `$` only
prepares files. Any other line ends with an expression, which statements may precede, with `; ` after each.
"""

import json
import multiprocessing
import os
import sys
from pathlib import Path


def entries(path):
    """Each line as (imports, line)."""
    for paragraph in Path(path).read_text(encoding="utf-8").split("\n\n"):
        lines = [line for line in paragraph.splitlines() if not line.startswith("#")]
        imports = [line for line in lines if line.startswith(("import ", "from "))]
        yield from (("\n".join(imports), line) for line in lines if line not in imports)


def receive(kept):
    os._exit(0)


def failure(kept):
    """The words of the error, or none. A DataLoader hands its dataset to its workers in just this way."""
    process = multiprocessing.Process(target=receive, args=([kept],))
    try:
        process.start()
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    process.join()
    return "it does not load in the worker" if process.exitcode else ""


def main(path, output):
    multiprocessing.set_start_method("forkserver")
    outcomes, alive = {}, []
    for imports, line in entries(path):
        statements, _, expression = line.removeprefix("$ ").rpartition("; ")
        names = {"__name__": "__main__"}
        alive.append(names)
        try:
            exec(f"{imports}\n{statements}\nkept = {expression}", names)
        except Exception as error:
            outcomes[line] = {"unmade": f"{type(error).__name__}: {error}"}
        else:
            outcomes[line] = {"failure": "" if line.startswith("$") else failure(names["kept"])}
    Path(output).write_text(json.dumps(outcomes), encoding="utf-8")
    for child in multiprocessing.active_children():
        child.kill()
    os._exit(0)  # some of the objects have threads that never end


if __name__ == "__main__":
    main(*sys.argv[1:])
