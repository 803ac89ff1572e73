"""DeepSpeed."""

from dllint.libraries import describe

describe.plain("deepspeed.add_config_arguments")(lambda m, args: args.get(0, "parser"))
