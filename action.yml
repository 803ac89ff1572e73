name: dllint
description: Find PyTorch DataLoader worker bugs, and show them beside the lines of a pull request.
branding:
  icon: check-circle
  color: orange

inputs:
  paths:
    description: The files and folders to check, separated by spaces or lines. Quote one that has a space.
    default: "."
  args:
    description: More options for `dllint check`, quoted in the same way.
    default: ""
  python:
    description: The Python that runs dllint, 3.10 or later. It needs none of the project's packages.
    default: python

runs:
  using: composite
  # Inputs reach the scripts as variables, so that the shell never takes them for code.
  steps:
    - name: Install dllint
      id: install
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
      run: |
        environment="$RUNNER_TEMP/dllint"
        "$PYTHON" -I -m venv --clear "$environment"
        python="$environment/bin/python"
        [ -d "$environment/bin" ] || python="$environment/Scripts/python"
        "$python" -I -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
        echo "python=$python" >> "$GITHUB_OUTPUT"

    - name: Run dllint
      shell: bash
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        PATHS: ${{ inputs.paths }}
        ARGS: ${{ inputs.args }}
      run: |
        "$PYTHON" -I -c '
        import os, shlex, sys
        from dllint.cli import main

        try:
            args, paths = shlex.split(os.environ["ARGS"]), shlex.split(os.environ["PATHS"])
        except ValueError as error:
            print(f"::error::cannot read the args or paths input: {error}")
            sys.exit(2)
        main(["check", "--output-format", "github", *args, "--", *paths])
        '
