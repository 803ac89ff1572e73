"""Each program of `wirings/` sends what it says on the real libraries. The test suite checks dllint against them."""

import subprocess
import sys
from pathlib import Path


def test_the_programs_send_what_they_say(environment):
    command = [sys.executable, Path(__file__).with_name("run_wirings.py")]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=1200, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
