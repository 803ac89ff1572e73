"""Fixes for DLL4xx: shared memory and file descriptors."""
