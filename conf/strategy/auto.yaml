# One device alone, or DDP over several.
_target_: lightning_modules.strategies.auto
