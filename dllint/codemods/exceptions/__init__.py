"""Fixes for DLL5xx: exceptions on their way from a worker to the parent."""
