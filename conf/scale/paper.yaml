# @package _global_
# The experiment as its own file has it: the paper's backbone, sizes and settings, sharded.
defaults:
  - override /strategy: zero3
