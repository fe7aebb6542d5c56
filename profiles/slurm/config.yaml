# snakemake --profile profiles/slurm. Add your partition and account under default-resources.
executor: slurm
jobs: 100
retries: 2
latency-wait: 60
resources:
  gpu: 16 # the maximum number of GPUs in concurrent use; --resources gpu=0 trains on CPUs
