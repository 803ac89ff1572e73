"""Follows values across modules by abstract execution. Knows Python, and nothing of PyTorch."""
