"""Loaders, their workers and their batches, as one run of the interpreter meets them. Libraries build on these."""
