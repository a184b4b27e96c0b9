# Any override of `train` also works here, and applies to every row.
defaults: [train, _self_]

table: [domainshuttle_modules, omni_components] # a name in conf/ablation/, a list of them, or all
seeds: [0]
out: outputs/ablation
