"""Audio: soundfile, soxr and pedalboard."""

from __future__ import annotations

from dllint.libraries import describe
from dllint.libraries.describe import each

_EFFECTS = "Pedalboard Gain Reverb Chorus Compressor Delay Distortion PitchShift LowpassFilter HighpassFilter"

describe.reader("an open sound file", "soundfile.SoundFile", reads="read", shares_offset=True)
describe.reader("an open sound file", "pedalboard.io.AudioFile", parts="resampled_to", reads="read", shares_offset=True)
describe.opens("generator", "soundfile.blocks")
describe.unpicklable("a resampler", "soxr.ResampleStream")
describe.tool("an audio effect", each("pedalboard", _EFFECTS))
