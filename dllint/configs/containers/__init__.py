"""The containers that a project defines: what each runs, and under which limits."""
