# A SLURM job per stage. Every setting of hydra-submitit-launcher's `submitit_slurm` can be given; see docs/cluster.md.
defaults: [submitit_slurm]

name: omnishuttle
nodes: 1
gpus_per_node: 1 # a rank on each; with 0, `tasks_per_node` ranks run on CPUs
cpus_per_task: 6 # a rank and its data loading processes
timeout_min: 1440
signal_delay_s: 600 # the warning before the time limit: enough for one step and one save
array_parallelism: 16 # the most tasks, of one GPU each, that share curating or caching
max_num_timeout: 100 # how often a job may requeue itself at the time limit
