"""Keeps a probed script from changing the user's files."""
