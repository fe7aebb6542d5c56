rule collection_views:
    """Write the view file of one data set in a collection's sheet, or the message that refused it."""
    input:
        make_input_function("collection_views"),
    output:
        OUTPUTS["collection_views"],
    log:
        "<results>/logs/collections/{collection}/views/{dataset}.log",
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=scale_resource(2000, 100, "collection_views"),
        runtime=scale_resource(10, 0.1, "collection_views"),
    params:
        job=make_params_function("collection_views"),
    script:
        "../scripts/collection_views.py"


rule collection_fits:
    """Fit one method to a shard of a collection's data sets. Current runs are skipped."""
    input:
        make_input_function("collection_fits"),
    output:
        OUTPUTS["collection_fits"],
    log:
        "<results>/logs/collections/{collection}/runs/{method}/part{shard}.log",
    wildcard_constraints:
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
        job=make_params_function("collection_fits"),
    script:
        "../scripts/suite_fits.py"


rule collection_table:
    """Score a collection's runs, by group and against the best peer."""
    input:
        make_input_function("collection_table"),
    output:
        report(OUTPUTS["collection_table"][0], caption="captions/collection.rst", category="Tables"),
        OUTPUTS["collection_table"][1:],
    log:
        "<results>/logs/collections/{collection}/table.log",
    localrule: True
    conda:
        CONDA_ENVIRONMENT
    params:
        job=make_params_function("collection_table"),
    script:
        "../scripts/collection_table.py"
