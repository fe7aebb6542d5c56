rule study:
    """Run `mvcpipe cluster` from the config: labels, markers, associations, a 2-D embedding and a report."""
    input:
        make_input_function("study"),
    output:
        report(OUTPUTS["study"][0], caption="captions/study.rst", category="Studies"),
        OUTPUTS["study"][1:],
    log:
        "<results>/logs/studies/{study}.log",
    conda:
        CONDA_ENVIRONMENT
    threads: THREAD_COUNT
    resources:
        gpu=count_cluster_gpus,
        gpu_slots=count_local_gpu_slots,
        mem_mb=scale_resource(4000, 16, "study"),
        runtime=scale_resource(60, 0.2, "study"),
    params:
        job=make_params_function("study"),
    script:
        "../scripts/study.py"
