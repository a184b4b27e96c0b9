# ZeRO-3 with the shards and the optimiser's step on the CPU.
defaults: [zero3, _self_]

offload: true
