"""Fixes for DLL6xx: workers that silently give the wrong data."""
