rule download:
    """Download and verify a file on the login node, as compute nodes often have no internet access."""
    output:
        f"<downloads>/{DOWNLOAD_PATTERN}",
    log:
        "<results>/logs/download/{source}/{file}.log",
    wildcard_constraints:
        source="|".join(map(re.escape, config["sources"])),
    localrule: True
    conda:
        CONDA_ENVIRONMENT
    params:
        job=lambda wildcards: json.dumps(
            {"sha256": config["sources"][wildcards.source]["files"][wildcards.file]}
        ),
    script:
        "../scripts/download.py"


rule views:
    """Write a view file from a built-in recipe or from data files."""
    input:
        make_input_function("views"),
    output:
        OUTPUTS["views"],
    log:
        "<results>/logs/views/{dataset}.log",
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=scale_resource(2000, 100, "views"),
        runtime=scale_resource(10, 0.1, "views"),
    params:
        job=make_params_function("views"),
    script:
        "../scripts/views.py"
