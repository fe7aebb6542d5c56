"""`mvcpipe cluster` against scanpy's standard pipeline, on simulated cells in batches.

    python -m benchmarks.cells [--cells 100000] [--peaks 0] [--peer .venv-peers/bin/python]

Each library runs in one process that starts from the same .h5mu file of raw counts. mvcpipe is given the
number of cell types, and its time includes the markers, the 2-D embedding and the report. scanpy's time ends
with Leiden clustering.
"""

import argparse
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.processes import measure_command, run_in_subprocess

BATCH_COUNT = 8
# As in blood: each cell type's lineage and proportion. Types of one lineage differ in few features.
LINEAGES = np.array([0, 0, 0, 0, 0, 1, 1, 2, 2, 2, 3, 4])
TYPE_PROPORTIONS = np.array([22, 15, 10, 7, 3, 8, 4, 16, 4, 2, 8, 1]) / 100
PROGRAM_LEVELS = (-1, 0, 1)  # levels of an expression program, such as stress, in all types
RESOLUTIONS = (1.0, 0.5, 0.25, 0.1)  # scanpy's default is timed; the others are only scored


@dataclass(frozen=True)
class Assay:
    prefix: str
    depth: float
    """The median total count of a cell."""
    abundance_std: float
    """The standard deviation of the features' log abundances."""
    marker_fractions: tuple[float, float]
    """The fractions of features that are markers of a lineage, and of a cell type."""
    batch_effect: float
    """The standard deviation of each feature's log factor in a batch."""
    burstiness: float
    """From 0 (Poisson) to 1: the overdispersion of the most abundant features."""


ASSAYS = {
    "rna": Assay(
        "GENE",
        depth=3000,
        abundance_std=1.9,
        marker_fractions=(0.05, 0.012),
        batch_effect=0.3,
        burstiness=0.75,
    ),
    "prot": Assay(
        "CD", depth=2500, abundance_std=1.1, marker_fractions=(0.15, 0.04), batch_effect=0.45, burstiness=0.93
    ),
    "atac": Assay(
        "chr1:",
        depth=4000,
        abundance_std=1.0,
        marker_fractions=(0.08, 0.02),
        batch_effect=0.25,
        burstiness=0.4,
    ),
}


def write_simulated_cells(path: Path, cell_count: int, feature_counts: dict[str, int], seed: int = 0) -> None:
    """Write raw counts, with each cell's `batch` and `cell_type`. Batches differ in size and composition."""
    import anndata
    import mudata

    rng = np.random.default_rng(seed)
    batch_sizes = rng.multinomial(cell_count, rng.dirichlet(np.full(BATCH_COUNT, 8)))
    cell_types = [
        rng.choice(len(TYPE_PROPORTIONS), size, p=rng.dirichlet(60 * TYPE_PROPORTIONS))
        for size in batch_sizes
    ]
    program_levels = [rng.choice(PROGRAM_LEVELS, size) for size in batch_sizes]
    ids = pd.Index([f"cell{i}" for i in range(cell_count)])
    modalities = {}
    for name, feature_count in feature_counts.items():
        assay = ASSAYS[name]
        x = _sample_counts(assay, feature_count, cell_types, program_levels, rng)
        names = [f"{assay.prefix}{i}" for i in range(feature_count)]
        if name == "atac":
            names = [f"{assay.prefix}{1000 * i}-{1000 * i + 500}" for i in range(feature_count)]
        modalities[name] = anndata.AnnData(
            x.toarray() if name == "prot" else x, pd.DataFrame(index=ids), pd.DataFrame(index=names)
        )
    data = mudata.MuData(modalities)
    data.obs["batch"] = pd.Categorical([f"batch{i}" for i in np.arange(BATCH_COUNT).repeat(batch_sizes)])
    data.obs["cell_type"] = pd.Categorical([f"type{i}" for i in np.concatenate(cell_types)])
    data.write(temporary_path := path.with_suffix(".partial.h5mu"))
    temporary_path.replace(path)


def _sample_counts(
    assay: Assay,
    feature_count: int,
    cell_types: list[np.ndarray],
    program_levels: list[np.ndarray],
    rng: np.random.Generator,
) -> sparse.csr_array:
    def sample_log_fold_changes(row_count: int, fraction: float) -> np.ndarray:
        shape = row_count, feature_count
        return (rng.random(shape) < fraction) * rng.normal(0.6, 1.0, shape)

    log_abundances = rng.normal(0, assay.abundance_std, feature_count)
    lineage_fraction, type_fraction = assay.marker_fractions
    profiles = log_abundances + sample_log_fold_changes(len(set(LINEAGES)), lineage_fraction)[LINEAGES]
    profiles += sample_log_fold_changes(len(TYPE_PROPORTIONS), type_fraction)
    program_effect = 0.25 * sample_log_fold_changes(1, 0.03)[0]
    abundance_quantiles = log_abundances.argsort().argsort() / feature_count
    burstiness = assay.burstiness * (0.1 + 0.9 * abundance_quantiles**2)
    batches = []
    for batch_types, batch_levels in zip(cell_types, program_levels, strict=True):
        log_batch_effect = rng.normal(0, assay.batch_effect, feature_count)
        depths = np.ceil(assay.depth * rng.lognormal(rng.normal(0, 0.25), 0.45, len(batch_types))).astype(int)
        rows, blocks = [], []
        for cell_type in range(len(TYPE_PROPORTIONS)):
            # A smaller part of the batch effect is specific to the cell type.
            log_effect = log_batch_effect + rng.normal(0, assay.batch_effect / 3, feature_count)
            for level in PROGRAM_LEVELS:
                cell_indices = np.flatnonzero((batch_types == cell_type) & (batch_levels == level))
                if len(cell_indices):
                    abundance = np.exp(profiles[cell_type] + log_effect + level * program_effect)
                    blocks.append(_sample_negative_binomial(depths[cell_indices], abundance, burstiness, rng))
                    rows.append(cell_indices)
        batches.append(sparse.vstack(blocks, format="csr")[np.concatenate(rows).argsort()])
    return sparse.vstack(batches, format="csr")


def _sample_negative_binomial(
    depths: np.ndarray, abundance: np.ndarray, burstiness: np.ndarray, rng: np.random.Generator
) -> sparse.csr_array:
    """A Poisson number of log-series bursts is negative binomial, and drawing those skips the zeros."""
    mean_burst_size = -burstiness / ((1 - burstiness) * np.log1p(-burstiness))
    burst_counts = rng.poisson(depths.sum() * abundance / abundance.sum() / mean_burst_size)
    columns = np.arange(len(abundance), dtype=np.int32).repeat(burst_counts)
    rows = rng.choice(np.arange(len(depths), dtype=np.int32).repeat(depths), len(columns))
    burst_sizes = rng.logseries(burstiness[columns]).astype(np.float32)
    return sparse.csr_array((burst_sizes, (rows, columns)), (len(depths), len(abundance)))


def run_scanpy(path: str, output_path: str) -> None:
    """Run the tutorials' steps on each modality, then Harmony on the concatenated PCs, then Leiden."""
    import mudata
    import scanpy as sc

    data: Any = mudata.read_h5mu(path)
    rna, protein = data["rna"], data["prot"]
    sc.pp.normalize_total(rna)
    sc.pp.log1p(rna)
    sc.pp.highly_variable_genes(rna, n_top_genes=2000, subset=True)
    protein.X = np.log1p(protein.X) - np.log1p(protein.X).mean(1, keepdims=True)
    for modality, component_count in ((rna, 50), (protein, 30)):
        sc.pp.scale(modality, max_value=10)
        sc.pp.pca(modality, component_count)
    if "atac" in data.mod:
        import muon  # imported late, as importing it compiles code for many seconds

        muon.atac.pp.tfidf(data["atac"])
        muon.atac.tl.lsi(data["atac"], n_comps=31)
        data["atac"].obsm["X_pca"] = data["atac"].obsm["X_lsi"][:, 1:]
    combined = sc.AnnData(obs=data.obs[["batch"]])
    combined.obsm["X_pca"] = np.hstack([modality.obsm["X_pca"] for modality in data.mod.values()])
    combined.obsm["X_pca"] = sc.pp.harmony_integrate(combined, "obs.batch", out=True)
    sc.pp.neighbors(combined, use="obsm.X_pca")
    clusters, end_times = [], []
    for resolution in RESOLUTIONS:
        sc.tl.leiden(combined, resolution=resolution, flavor="igraph", n_iterations=2)
        clusters.append(combined.obs["leiden"].cat.codes.to_numpy())
        end_times.append((time.perf_counter(), time.process_time()))
    np.savez(output_path, clusters=clusters, untimed=np.subtract(end_times[-1], end_times[0]))


def compare_with_scanpy(path: Path, peer_python: Path, directory: Path) -> None:
    import h5py

    from mvcpipe.evaluation.metrics import compute_scores

    with h5py.File(path) as file:
        cell_types = file["obs/cell_type/codes"][:]

    def print_result(name: str, cost: np.ndarray, clusters: np.ndarray) -> None:
        resources = "{:.1f} s, {:.1f} CPU-s, {:.2f} GiB".format(*cost)
        ari = compute_scores(cell_types, clusters)["ari"] / 100
        print(f"{name}: {resources}, {clusters.max() + 1} clusters, ARI {ari:.3f}", flush=True)

    options = ["--batch", "batch", "-k", str(cell_types.max() + 1), "-o", str(directory / "out")]
    mvcpipe_cost = measure_command([sys.executable, "-m", "mvcpipe", "cluster", str(path), *options])
    print_result("mvcpipe", mvcpipe_cost, pd.read_csv(directory / "out" / "labels.csv")["cluster"].to_numpy())
    if not peer_python.exists():
        print(f"scanpy: not run, as {peer_python} does not exist.")
        return
    output_path = str(directory / "scanpy.npz")
    script = "import sys; from benchmarks.cells import run_scanpy; run_scanpy(*sys.argv[1:])"
    scanpy_cost = measure_command([str(peer_python), "-c", script, str(path), output_path])
    with np.load(output_path) as scanpy_results:
        scanpy_cost[:2] -= scanpy_results["untimed"]
        for resolution, clusters in zip(RESOLUTIONS, scanpy_results["clusters"], strict=True):
            print_result(f"scanpy at resolution {resolution}", scanpy_cost, clusters)
    wall_ratio, cpu_ratio, _ = scanpy_cost / mvcpipe_cost
    print(f"scanpy takes {wall_ratio:.1f} times the wall time, and {cpu_ratio:.1f} times the CPU time.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, default in {"cells": 100_000, "genes": 20_000, "proteins": 200, "peaks": 0, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default: {default}")
    parser.add_argument("--cache", type=Path, default=Path("results/cells"), help="directory of simulations")
    parser.add_argument(
        "--peer", type=Path, default=Path(".venv-peers/bin/python"), help="a Python with scanpy"
    )
    parser.add_argument("--simulate-only", action="store_true")
    args = parser.parse_args()
    feature_counts = {"rna": args.genes, "prot": args.proteins} | ({"atac": args.peaks} if args.peaks else {})
    path = args.cache / f"{args.cells}x{'+'.join(map(str, feature_counts.values()))}-seed{args.seed}.h5mu"
    if not path.exists():
        args.cache.mkdir(parents=True, exist_ok=True)
        run_in_subprocess(write_simulated_cells, path, args.cells, feature_counts, args.seed)
    print(path, flush=True)
    if not args.simulate_only:
        with tempfile.TemporaryDirectory() as directory:
            compare_with_scanpy(path, args.peer, Path(directory))


if __name__ == "__main__":
    main()
