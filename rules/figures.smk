rule figure:
    """Draw one figure."""
    input:
        make_input_function("figure"),
    output:
        OUTPUTS["figure"][0],
        report(OUTPUTS["figure"][1], caption="captions/figure.rst", category="Figures"),
    log:
        "<results>/logs/figures/{figure}.log",
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=scale_resource(1500, 2),
        runtime=scale_resource(15, 0),
    params:
        job=make_params_function("figure"),
    script:
        "../scripts/figure.py"
