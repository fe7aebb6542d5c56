# Raw files → views → pretrained networks → runs → tables and figures. See docs/workflow.md.

from pathlib import Path

ROOT_DIRECTORY = Path(workflow.basedir)


configfile: ROOT_DIRECTORY / "config" / "config.yaml"
configfile: ROOT_DIRECTORY / "config" / "reproduction.yaml"


report: "rules/captions/workflow.rst"


include: "rules/common.smk"
include: "rules/data.smk"
include: "rules/train.smk"
include: "rules/tables.smk"
include: "rules/suite.smk"
include: "rules/collection.smk"
include: "rules/figures.smk"
include: "rules/study.smk"


rule all:
    default_target: True
    input:
        list_targets("table", "table", config["tables"]),
        format_output_path(RESULTS_DIRECTORY, "hub_table"),
        list_targets("suite_table", "suite", SUITE_TABLES),
        list_targets("collection_table", "collection", config["collections"]),
        list_targets("figure", "figure", config["figures"]),
        list_targets("study", "study", config["studies"]),


rule studies:
    input:
        list_targets("study", "study", config["studies"]),


for workflow_rule in workflow.rules:
    restrict_gpu_model(workflow_rule)
