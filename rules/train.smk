rule pretrain:
    """Pretrain the autoencoders that every method with this `pretraining` shares."""
    input:
        make_input_function("pretrain"),
    output:
        OUTPUTS["pretrain"],
    log:
        "<results>/logs/pretrain/{schedule}/{pretraining}/{dataset}/seed{seed}.log",
    conda:
        CONDA_ENVIRONMENT
    threads: THREAD_COUNT
    resources:
        gpu=count_cluster_gpus,
        gpu_slots=count_local_gpu_slots,
        mem_mb=scale_resource(3000, 16),
        runtime=scale_resource(120, 1),
    params:
        job=make_params_function("pretrain"),
    script:
        "../scripts/pretrain.py"


rule fit:
    """Fit one method. The run file stores the labels, the embedding and the training history."""
    input:
        make_input_function("fit"),
    output:
        OUTPUTS["fit"],
    log:
        "<results>/logs/fit/{schedule}/{method}/{dataset}/seed{seed}.log",
    conda:
        CONDA_ENVIRONMENT
    threads: THREAD_COUNT
    resources:
        gpu=count_cluster_gpus,
        gpu_slots=count_local_gpu_slots,
        mem_mb=scale_resource(3000, 16),
        runtime=scale_resource(120, 1),
    params:
        job=make_params_function("fit"),
    script:
        "../scripts/fit.py"


rule hub_runs:
    """Compare the initialisations of the linear DEC on one data set."""
    input:
        make_input_function("hub_runs"),
    output:
        OUTPUTS["hub_runs"],
    log:
        "<results>/logs/hub_dec/{dataset}.log",
    conda:
        CONDA_ENVIRONMENT
    threads: THREAD_COUNT
    resources:
        mem_mb=scale_resource(1500, 10),
        runtime=scale_resource(20, 0.1),
    params:
        job=make_params_function("hub_runs"),
    script:
        "../scripts/hub_runs.py"
