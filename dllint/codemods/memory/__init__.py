"""Fixes for DLL3xx: data that each worker copies."""
