"""What we know of libraries, as data."""
