"""Fixes for DLL7xx: how a loader is set up."""
