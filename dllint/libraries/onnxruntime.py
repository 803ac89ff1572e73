"""ONNX Runtime."""

from __future__ import annotations

from dllint.libraries import describe

describe.client("an ONNX Runtime session", "onnxruntime.InferenceSession onnxruntime.SessionOptions")
