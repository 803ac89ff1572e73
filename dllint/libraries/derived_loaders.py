"""DGL, TorchIO, SpeechBrain and Ignite, whose loaders hand their arguments on to torch's."""

from __future__ import annotations

from dllint.libraries import describe
from dllint.libraries.torch.loaders import TORCH_LOADER
from dllint.simulation.knowledge import Factory

describe.loader("dgl.GraphDataLoader torchio.SubjectsLoader", Factory(("dataset", "collate_fn")))
describe.loader("speechbrain.SaveableDataLoader", TORCH_LOADER)
# It changes the options to suit the number of ranks.
describe.loader("ignite.auto_dataloader", Factory(("dataset",)))
