# DeepSpeed ZeRO-2: every rank has all the weights; gradients and the optimiser's state are sharded.
_target_: lightning_modules.strategies.zero
stage: 2
offload: false
bucket: 200_000_000 # numbers per message between ranks
