# For PBS, SGE and LSF: MVCPIPE_SCHEDULER=pbs snakemake --profile profiles/generic
executor: cluster-generic
cluster-generic-submit-cmd: submit.py
cluster-generic-cancel-cmd: cancel.py
jobs: 100
retries: 2
latency-wait: 60
resources:
  gpu: 16 # the maximum number of GPUs in concurrent use; --resources gpu=0 trains on CPUs
