rule suite_fits:
    """Fit one method under one protocol to a shard of the suite's data sets. Current runs are skipped."""
    input:
        make_input_function("suite_fits"),
    output:
        OUTPUTS["suite_fits"],
    log:
        "<results>/logs/suite/{protocol}/{method}/part{shard}.log",
    wildcard_constraints:
        protocol="|".join(PROTOCOLS),
        shard=r"0|[1-9]\d*",
    conda:
        CONDA_ENVIRONMENT
    threads: THREAD_COUNT
    resources:
        gpu=count_cluster_gpus,
        gpu_slots=count_local_gpu_slots,
        mem_mb=scale_resource(4000, 4),
        runtime=scale_resource(120, 1),
    params:
        job=make_params_function("suite_fits"),
    script:
        "../scripts/suite_fits.py"


rule suite_table:
    """Score the suite's runs, and rank the methods."""
    input:
        make_input_function("suite_table"),
    output:
        report(OUTPUTS["suite_table"][0], caption="captions/suite.rst", category="Tables"),
        OUTPUTS["suite_table"][1:],
    log:
        "<results>/logs/{suite}.log",
    wildcard_constraints:
        suite="|".join(SUITE_TABLES),
    localrule: True
    conda:
        CONDA_ENVIRONMENT
    params:
        job=make_params_function("suite_table"),
    script:
        "../scripts/suite_table.py"
