"""Fixes for DLL1xx: what a worker runs and finds when it imports the program."""
