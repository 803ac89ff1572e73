"""Questions that rules ask of finished runs."""
