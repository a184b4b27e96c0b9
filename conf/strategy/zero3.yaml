# DeepSpeed ZeRO-3: weights, gradients and the optimiser's state are all sharded.
_target_: lightning_modules.strategies.zero
stage: 3
offload: false
bucket: 200_000_000 # numbers per message between ranks
kept_whole: 100_000 # a tensor with fewer numbers stays gathered between uses
