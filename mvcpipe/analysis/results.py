"""The return value of `analyse`."""

from functools import cached_property
from pathlib import Path

import pandas as pd

from mvcpipe.analysis.base_result import AnalysisResult
from mvcpipe.analysis.export import export_result
from mvcpipe.analysis.result_summary import format_result_summary
from mvcpipe.analysis.tables import build_association_table, build_label_table, iterate_marker_tables
from mvcpipe.files import StrPath


class Study(AnalysisResult):
    """A clustering with its markers and tests. `print` gives the same summary as the command.

    Attributes
    ----------
    data : Dataset
        The clustered data.
    model : Method
        The fitted estimator, for the primary k.
    clusters : numpy.ndarray
        Each sample's cluster label, for the primary k.
    sizes : numpy.ndarray
        The number of samples in each cluster.
    levels : dict
        The cluster labels by k.
    confidence : numpy.ndarray
        The confidence of each sample's assignment, from 0 to 1.
    map : numpy.ndarray
        The 2-D embedding, as samples × 2.
    survival : Survival or None
        The Kaplan–Meier `curves` by cluster, and the log-rank test's `statistic` and `p`.
    settings : dict
        The content of settings.json.
    """

    @property
    def labels(self) -> pd.DataFrame:
        """The content of labels.csv, indexed by sample."""
        table = build_label_table(self.data.samples, self.clusters, self.confidence, self.levels)
        return pd.DataFrame(table).set_index("sample")

    @cached_property
    def markers(self) -> pd.DataFrame:
        """The content of markers.csv: every feature, ranked for each cluster."""
        return pd.concat(map(pd.DataFrame, iterate_marker_tables(self.view_markers)), ignore_index=True)

    @property
    def associations(self) -> pd.DataFrame:
        """The content of associations.csv: the test of each annotation."""
        return pd.DataFrame(build_association_table(self.association_tests, self.survival))

    def save(self, out: StrPath, *, overwrite: bool = False, write_back: bool = False) -> list[Path]:
        """Write the output directory of `mvcpipe cluster`, and return its files' paths. See `analyse`."""
        return export_result(self, Path(out), overwrite, write_back)

    def __repr__(self) -> str:
        return format_result_summary(self)
