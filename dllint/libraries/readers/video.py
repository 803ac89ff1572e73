"""Video: PyAV, decord and imageio."""

from __future__ import annotations

from dllint.libraries import describe, registry
from dllint.simulation.knowledge import ForkHazard

describe.reader("an open video", "av.open", parts="streams video audio decode demux", reads="__iter__")
describe.unpicklable("an audio resampler", "av.AudioResampler")
describe.reader(
    "an open image or video", "imageio.get_reader imageio.v2.get_reader imageio.v3.imopen", reads="get_data"
)
describe.opens("generator", "imageio.v3.imiter")
describe.reader("an open video", "decord.AudioReader decord.AVReader", reads="get_batch __getitem__")
describe.fork_unsafe(
    describe.reader("an open video", "decord.VideoReader", reads="get_batch __getitem__"),
    ForkHazard(
        "this reader's decoding threads stayed in the parent, so a forked worker hangs or aborts here",
        "open the video in each worker",
        starts_when_made=True,
    ),
    "get_batch __getitem__ next",
)
describe.setting(
    "decord.bridge.set_bridge", "workers get decord's own arrays", "native", "decord.VideoReader", certain=True
)
registry.method("array", "asnumpy to_ndarray to_rgb reformat")(lambda world, frames, name, args: (frames,))
