"""Fixes for DLL2xx: what cannot be sent to a worker."""
