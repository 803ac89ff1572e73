"""Questions about names and objects, and the moves that several fixes share."""
