"""Libraries of which dllint knows little more than what they keep open, by field."""
