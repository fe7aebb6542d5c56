"""The tuned constants of the default method, each with its reason. All data gets the same values.

Those of preprocessing are in `mvcpipe.preprocessing.tuning`.
"""

# Sampling
TRAINING_SIZE = 10_000
"""Kernel classifiers gain little from more samples."""
IMAGE_TRAINING_SIZE = 150_000
"""Summed over all image views. Their linear classifiers have thousands of coefficients, and need more."""
CORESET_SIZE, CORESET_SIZE_PER_CLUSTER = 2500, 30
"""The base clusterers' graphs take quadratic time, and gain little beyond this."""
OUTLIER_POOL_SIZE, OUTLIER_FRACTION, OUTLIER_LANDMARKS = 100_000, 0.04, 256
"""The coreset grows by this fraction, with the samples of the pool that are farthest from this many random
landmarks, so that it includes rare clusters."""
OUTPUT_EMBEDDING_DIM = 32
"""The dimension of `embedding_`."""

# Nearest-neighbour graphs
NEIGHBOUR_COUNT_BOUNDS = (10, 80)
"""The neighbour count is the mean cluster size, within these bounds. Sparser graphs fragment."""
RANK_OFFSET = 3
"""The neighbour of rank r has the weight 1 / (r + RANK_OFFSET)."""
LOCAL_SCALE_NEIGHBOURS = 10
"""A sample's local scale is its mean squared distance to this many neighbours."""
HUBNESS_CORRECTION = 0.5
"""This fraction of a neighbour's local scale is subtracted from its distance, or hubs would join clusters."""
KERNEL_BANDWIDTH = 3.0
"""Weights fall by e per this many local scales of squared distance, so small clusters stay separate."""

# Community detection
SAMPLED_EDGES_PER_NODE = 6
"""Leiden on this many edges per node, then label propagation on all, is as accurate as Leiden on all."""
MAX_COMMUNITY_RATIO, RESOLUTION_ATTEMPTS = 1.05, 3
"""The resolution search ends within this ratio of k, or after this many attempts. Merging does the rest."""
PROPAGATION_STEPS, INVERSE_TEMPERATURE, PROPAGATION_DAMPING = 6, 16.0, 0.3
"""Of soft label propagation. Without damping, neighbours would exchange labels indefinitely."""
MAX_PROPAGATION_RESOLUTION = 0.7
"""At 1, a community of 90% of the samples loses samples to the others."""


def get_initial_resolution(n_clusters: int) -> float:
    """Return about the resolution that `n_clusters` communities usually need."""
    return max(0.3, n_clusters / 8)


# The ensemble
RUN_COUNT, STABILITY_EXPONENT = 3, 6
"""A base clusterer's weight is the mean ARI between its runs to this power, as unstable ones usually err."""
EXTENDED_RUN_COUNT, EXTENDED_CLUSTERER_COUNT = 7, 5
"""The most stable base clusterers run this often, as their weights decide the consensus."""
EARLY_STOP_CLUSTERER_COUNT, UNANIMOUS_ARI = 4, 0.97
"""If the first base clusterers agree to this ARI, the clusters are clear, and the others are skipped."""
CONSENSUS_ARI_TOLERANCE = 0.1
"""The consensus has a mean ARI with the base partitions within this of the best candidate's."""
MIN_FIRM_SUPPORT = 0.85
"""A clustering is firm if its samples' mean support is at least this."""

# Refinement
SPLIT_NEIGHBOURS, MIN_SPLIT_SIZE = 15, 8
"""Splits are sought in a sparse graph, and separate at least this many samples."""
MIN_MERGE_NCUT, ARBITRARY_NCUT = 0.04, 0.4
"""Clusters with a lower normalised cut than the first are never merged. An arbitrary cut through one
Gaussian exceeds the second; a cut between real classes does not."""
MAX_SPLIT_NCUT_RATIO, MIN_ISOLATION_RATIO = 0.5, 1.7
"""A split's normalised cut is at most this fraction of the merge's. Dense subgroups of real classes have an
isolation ratio below 1.5."""
MAX_DISTINCT_NCUT_RATIO, MIN_SPLIT_SEPARATION, MIN_SPLIT_VARIANCE_RATIO = 0.35, 1.2, 0.4
"""A split that is not isolated needs this ratio of cuts, and this separation. Rare cell types have
half their parent's variance or more, and most groups of near-duplicates have less."""
MAX_COMPETING_ARI = 0.25
"""Between partitions that are more alike, the consensus is a better choice than modularity."""
MAX_SPECTRAL_CLUSTERS, MIN_SPECTRAL_SIZE_RATIO, MAX_SPECTRAL_CONDUCTANCE_RATIO = 12, 0.2, 0.3
"""Non-convex clusters are few, each has this fraction of the mean size, and their conductance is at most
this fraction of the consensus's."""
MIN_CROSS_VIEW_SAMPLES, MIN_VIEW_DEPENDENCE, MAX_RESIDUAL_DEPENDENCE = 1000, 0.5, 0.12
"""Views count as conditionally independent given this many samples, and this sum of squared correlations,
of which at most this fraction remains within clusters."""
MIN_MI_GAIN, MIN_MI_ENTROPY_RATIO = 1.01, 0.5
"""A candidate's cross-view mutual information exceeds these multiples of the consensus's and its entropy."""

# Classifiers
LANDMARK_COUNT, KERNEL_GAMMA = 700, 1.0
"""The Nyström landmarks, whose number sets the cost of prediction, and γ for embeddings of norm 1."""
PLANAR_KERNEL_GAMMA = 4.0
"""In two dimensions samples are dense enough for a narrow kernel, which can follow a curved boundary."""
KERNEL_RIDGE, LINEAR_RIDGE = 1.0, 0.1
"""Low enough to fit the consensus, and high enough to correct its isolated errors."""
MATRIX_SCALING_PENALTY, MATRIX_SCALING_INTERCEPT_SCALE = 0.03, 0.2
"""Keeps matrix scaling near temperature scaling; the intercepts are penalised 25 times as much."""
SELF_TRAINING_TOLERANCE = 0.001
"""Self-training ends once an iteration relabels at most this fraction of the samples."""
MIN_SELF_TRAINING_CONFIDENCE = 0.9
"""Below this mean posterior probability, self-training would drift from the consensus."""
CALIBRATION_RIDGE = 1.0
"""Keeps the intercepts of small clusters near the common one."""

# Selection of k
MAX_K, MAX_EXHAUSTIVE_K, MIN_CONTINUATION_RATIO = 500, 11, 0.9
"""Every k up to 11 is evaluated, and larger ones while they keep this fraction of the best quality."""
STRUCTURE_PROBE_KS = (4, 10, 30)
"""Data without structure at any of these k is not searched beyond `MAX_EXHAUSTIVE_K`."""
GRAPH_REFERENCE_KS, K_SELECTION_SIZE, K_SELECTION_SIZE_PER_CLUSTER = (5, 12, 30, 70, 160, 350), 1000, 20
"""Graphs are built for these k on this many samples, and serve all k near them."""
K_SELECTION_CLUSTERERS = ("graph", "shared", "expressed", "medium", "whitened", "coarse", "graphs")
"""The built-in base clusterers that select k. The score was tuned with these, and each more adds time."""
MIN_K_SELECTION_RUNS = 3
"""Fewer base clusterers are run repeatedly, as support needs several partitions."""
MICROCLUSTER_NEIGHBOURS, MICROCLUSTER_RESOLUTION, MIN_MICROCLUSTER_COVERAGE = 7, 10.0, 0.93
"""Many small clusters look like noise at any small k. They are found as communities of a sparse graph that
hold this fraction of its edge weight, at a resolution that keeps them apart. Noise has less."""
MAX_LEVEL_COUNT, MIN_LEVEL_RATIO, MIN_LEVEL_SCORE_RATIO = 3, 1.45, 0.6
"""Levels differ in k by this ratio, as nearer ones are redundant, and have this fraction of the top score."""
K_TOLERANCE, FIRM_K_TOLERANCE = 1 / 8, 1 / 40
"""The search around the best k ends within this fraction of it. Only a firm one is worth a finer search."""
SUPPORT_EXPONENT, K_PENALTY_EXPONENT = 1.5, 0.1
"""Modularity rises with k, and support falls; the first exponent balances them. Beyond `MAX_EXHAUSTIVE_K`
the score falls with k to the second, as small groups of near-duplicates are stable too."""
REEVALUATED_K_COUNT, MIN_SUPPORTED_SCORE_RATIO = 3, 0.85
"""The best candidates are evaluated twice. Others count as supported at this fraction of the best score."""

# Mixture models
MAX_MIXTURE_COLUMNS, MAX_MIXTURE_VARIABLES, MAX_MIXTURE_CLUSTERS = 400, 64, 16
"""An EM step takes time in proportion to clusters × variables². In more variables, graphs do better."""
MIXTURE_KMEANS_STARTS = 3
"""EM starts from the consensus, and from this many k-means partitions, as it finds local optima."""
MAX_COVARIANCE_DEFICIT = 0.3
"""A covariance type whose BIC per sample and variable starts this far behind never wins, so it is skipped."""
MIXTURE_ASSORTATIVITY_WEIGHT = 0.15
"""The weight of assortativity beside the BIC per sample and variable. Scores are level from 0.05 to 0.2."""
MAX_GAP_CONDUCTANCE = 0.02
"""Clusters with a lower conductance in a sparse graph are separated by gaps, whatever their shape."""
MIN_VARIANCE, LEVEL_PSEUDOCOUNT = 1e-3, 0.25
"""These keep a component from collapsing onto collinear columns, and a level from excluding a cluster."""
MAX_EM_STEPS, EM_TOLERANCE = 50, 3e-4
"""Labels hardly change once the mean log-likelihood gains less than this."""
MIN_SEPARATED_POSTERIOR = 0.98
"""Components that only model skewness or heavy tails overlap, and have a lower mean posterior."""

# View weights
DEFAULT_REFERENCE_K = 8
"""The k at which views are weighted for the selection of k: the middle of its usual range."""
MIN_VIEW_WEIGHT_RATIO = 1.6
"""Weights that all lie within this ratio differ by little more than their noise, and are made equal."""
MIN_EXCESS_MODULARITY, VIEW_WEIGHT_EXPONENT = 0.02, 0.5
"""A view without clusters of its own may still help the others, so it keeps some weight. At the exponent 1,
weights follow the noise in their estimates."""
