- id: dllint
  name: dllint
  description: Find PyTorch DataLoader worker bugs.
  entry: dllint check
  language: python
  # Python, notebooks, configs, launch and container files, and scripts without a suffix.
  files: &files |
    (?x)(
      \.(py|pyw|ipynb|ya?ml|json|toml|ini|cfg|gin|sh|bash|slurm|sbatch|slrm|job|mk|dockerfile)$
      | (^|/)(Makefile|makefile|GNUmakefile|Dockerfile|Containerfile)(\.[^/]*)?$
      | (^|/)[a-z0-9][^./]*$
    )
  types: [text]
  require_serial: true
  minimum_pre_commit_version: "2.9.2"

- id: dllint-fix
  name: dllint --fix
  description: Find PyTorch DataLoader worker bugs, and apply the safe fixes.
  entry: dllint check --fix
  language: python
  files: *files
  types: [text]
  require_serial: true
  minimum_pre_commit_version: "2.9.2"
