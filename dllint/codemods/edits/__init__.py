"""Splices of text: layout, style, calls, imports and helpers."""
