"""What a config, launch or container file may cost. Past one of these, it is refused with the reason."""

MAX_BYTES = 1 << 20
MAX_DEPTH = 64
# With every alias and interpolation written out.
MAX_NODES = 100_000
# Files that include, inherit from or run one another.
MAX_INCLUDE_DEPTH = 16
MAX_INCLUDED_FILES = 500
# Of one variable, word or interpolated string, after expansion.
MAX_TEXT_LENGTH = 1 << 16
# Of one launch file, with its loops unrolled.
MAX_COMMANDS = 20_000

TOO_LARGE = f"it is larger than {MAX_BYTES >> 20} MB"
TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"
TOO_MANY_NODES = f"it expands to more than {MAX_NODES:,} values"
