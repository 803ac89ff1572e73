"""Progress bars."""

from __future__ import annotations

from dllint.libraries import describe
from dllint.simulation.knowledge import Launcher

describe.passes_through("tqdm.tqdm tqdm.tqdm_notebook rich.track")
describe.launcher("tqdm.contrib.concurrent.process_map", Launcher("map"))
