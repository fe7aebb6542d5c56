rule table:
    """Score the runs. Only tables and figures read the true classes."""
    input:
        make_input_function("table"),
    output:
        report(OUTPUTS["table"][0], caption="captions/table.rst", category="Tables"),
        OUTPUTS["table"][1:],
    log:
        "<results>/logs/{table}.log",
    localrule: True
    conda:
        CONDA_ENVIRONMENT
    params:
        job=make_params_function("table"),
    script:
        "../scripts/table.py"


rule hub_table:
    """Score the comparison of initialisations."""
    input:
        make_input_function("hub_table"),
    output:
        report(OUTPUTS["hub_table"][0], caption="captions/hub_dec.rst", category="Tables"),
        OUTPUTS["hub_table"][1:],
    log:
        "<results>/logs/hub_dec.log",
    localrule: True
    conda:
        CONDA_ENVIRONMENT
    params:
        job=make_params_function("hub_table"),
    script:
        "../scripts/hub_table.py"
