# What every command shares. Hydra itself writes nothing, so a refused command leaves no trace.
defaults:
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

hydra:
  output_subdir: null
  run: {dir: .}
  sweep: {dir: "${scratch:}", subdir: .}
  job: {chdir: false}
  callbacks:
    expand_here: {_target_: omnishuttle.cli.ExpandHere}
