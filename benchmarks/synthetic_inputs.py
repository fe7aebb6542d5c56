"""Synthetic files of typical studies.

Each study's function writes its files to `directory`, and returns the options of `mvcpipe.analyse` for them.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import io, sparse

from benchmarks.cells import write_simulated_cells

CLASS_PROPORTIONS = [0.35, 0.25, 0.2, 0.12, 0.08]
CLASS_COUNT = len(CLASS_PROPORTIONS)

type Options = dict[str, Any]


def make_patient_table(
    sample_count: int, feature_count: int, seed: int = 0
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return log-normal measurements and unbalanced classes. The classes do not depend on `seed`."""
    classes = np.random.default_rng(sample_count).choice(CLASS_COUNT, sample_count, p=CLASS_PROPORTIONS)
    rng = np.random.default_rng(seed)
    factors = 1.5 * rng.normal(size=(CLASS_COUNT, 12))[classes] + rng.normal(size=(sample_count, 12))
    loadings = rng.normal(0, 0.08, (12, feature_count))
    values = np.exp(factors @ loadings + rng.normal(0, 0.4, (sample_count, feature_count)))
    return pd.DataFrame(values.round(3)).add_prefix(f"f{seed}_").add_prefix("p", axis=0), classes


def write_cohort(directory: Path, sample_count: int) -> Options:
    """Three tables (one transposed, one without a third of the patients) and 30 annotations."""
    rng, (genes, classes) = np.random.default_rng(1), make_patient_table(sample_count, 2000, 1)
    genes.T.to_csv(directory / "genes.csv", index_label="gene")
    make_patient_table(sample_count, 200, 2)[0].to_csv(directory / "proteins.csv", index_label="patient")
    lipids = make_patient_table(sample_count, 500, 3)[0].sample(frac=2 / 3, random_state=0)
    lipids.to_csv(directory / "lipids.csv")
    grades = {f"grade{i}": rng.choice(list("abcd"), sample_count) for i in range(27)}
    clinical = pd.DataFrame(grades, genes.index)
    months, died = rng.exponential(20 + 5 * classes).round(1), rng.integers(2, size=sample_count)
    clinical.assign(months=months, died=died, truth=classes).to_csv(directory / "clinical.csv")
    files = ["genes.csv", "proteins.csv", "lipids.csv"]
    return {"files": files, "annotations": "clinical.csv", "survival": "months,died", "labels": "truth"}


def write_cells(directory: Path, sample_count: int, **feature_counts: int) -> Options:
    write_simulated_cells(directory / "cells.h5mu", sample_count, feature_counts, seed=7)
    return {"files": ["cells.h5mu"], "batch": "batch", "labels": "cell_type"}


def write_network(directory: Path, sample_count: int) -> Options:
    """Measurements, and a sparse graph in which most edges connect samples of one class."""
    rng, (table, classes) = np.random.default_rng(2), make_patient_table(sample_count, 50)
    endpoints = rng.integers(sample_count, size=(2, 40 * sample_count))
    is_within_class = classes[endpoints[0]] == classes[endpoints[1]]
    is_edge = is_within_class | (rng.random(40 * sample_count) < 0.1)
    adjacency = sparse.csr_array(
        (np.ones(is_edge.sum()), endpoints[:, is_edge]), (sample_count, sample_count)
    )
    sparse.save_npz(directory / "links.npz", (adjacency + adjacency.T).sign())
    table.assign(truth=classes).to_csv(directory / "traits.csv")
    return {"files": ["traits.csv", "links.npz"], "labels": "truth"}


def write_formats(directory: Path, sample_count: int) -> list[str]:
    """One table of 200 features in each format, and counts of 2,000 genes. Return the file names."""
    import rdata

    table = make_patient_table(sample_count, 200)[0].rename_axis("sample")
    table.to_excel(directory / "table.xlsx")
    table.to_parquet(directory / "table.parquet")
    rdata.write_rds(directory / "table.rds", table.reset_index(drop=True))
    table.rename_axis(columns="feature").stack().rename("value").to_csv(directory / "long.csv")
    attributes = "".join(f"@attribute {name} numeric\n" for name in table)
    rows = table.to_csv(header=False, index=False)
    (directory / "table.arff").write_text(f"@relation table\n{attributes}@data\n{rows}")
    accessions = "\t".join(["!Sample_geo_accession", *table.index])
    probes = table.T.to_csv(sep="\t", index_label="ID_REF")
    lines = [accessions, "!series_matrix_table_begin", probes.strip(), "!series_matrix_table_end"]
    (directory / "series_matrix.txt").write_text("\n".join(["!Series_title\tSynthetic", *lines]))
    (cellranger_directory := directory / "cellranger").mkdir()
    counts = np.random.default_rng(3).poisson(0.1, (2000, sample_count))
    io.mmwrite(cellranger_directory / "matrix.mtx", sparse.coo_array(counts))
    (cellranger_directory / "barcodes.tsv").write_text("\n".join(table.index))
    feature_lines = (f"ENSG{i}\tG{i}\tGene Expression\n" for i in range(2000))
    (cellranger_directory / "features.tsv").write_text("".join(feature_lines))
    return sorted(path.name for path in directory.iterdir())
