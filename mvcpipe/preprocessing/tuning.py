"""The tuned constants of preprocessing, each with its reason. All data gets the same values."""

# Numeric columns
CLIP_RANGE_FACTOR, CLIP_STD_FACTOR = 2.0, 6.0
"""Values are winsorised at this many ranges outside a column's central 98%, and this many standard
deviations from its mean, so that outliers cannot dominate its variance."""
MIN_SHARED_UNIT_COLUMNS, MAX_SHARED_UNIT_RATIO = 16, 10.0
"""At least this many columns, whose standard deviations mostly lie within this ratio, share a unit. A column
with more variance is then more informative."""
MIN_WIDE_COLUMN_RATIO = 10
"""With this many columns per sample, as in expression arrays, most are noise. Columns that share a unit then
keep their variances, instead of the square roots of them."""
MIN_DISTINCT_UNIT_RATIO = 300.0
"""A column whose standard deviation differs from the median by this ratio has a unit of its own."""
MIN_PCA_RANK_CORRELATION = 0.9
"""Columns whose variances decrease with this rank correlation are principal components."""

# Counts
HVG_COUNT, PEAK_COUNT = 2000, 50_000
"""The conventional numbers of highly variable genes and of frequent peaks."""
HVG_BIN_COUNT = 40
"""A gene's dispersion is compared within this many bins of mean expression."""
GENE_SCALING_EXPONENT, MIN_FEATURE_STD = 0.5, 0.1
"""Genes are only partly standardised, and no feature below this deviation, as rare ones are mostly noise."""
MAX_NUISANCE_CORRELATION = 0.75
"""A component that correlates more with an encoder's nuisance covariate, such as depth, is dropped."""

# Graph views
MAX_EDGES_PER_NODE = 30
"""A dense similarity matrix is sparsified to this degree, as weaker entries are mostly noise."""
DIFFUSION_STEPS, RESTART_PROBABILITY, CONTEXT_DIM = 3, 0.15, 32
"""Embeddings of this dimension are diffused over the graph. The restart prevents oversmoothing."""
HOMOPHILY_WEIGHT = 2.0
"""A graph's weight is this × its squared homophily, so edges across classes have little effect."""
MIN_WELL_CONNECTED_DEGREE, MIN_GRAPH_WEIGHT = 8, 0.25
"""Graphs with this median degree average out much noise, so together they get at least this weight."""
MIN_HOMOPHILY = 0.05
"""Below this, a graph is unrelated to the other views, and gets its own spectral embedding."""

# Embeddings
MAX_COMPONENTS, EMBEDDING_DIM = 128, 64
"""Principal components kept per view, and those in its default embedding."""
MAX_PCA_SAMPLES = 5000
"""Enough to estimate that many components of dense features."""
WHITENING = 0.3
"""Mild, as minor components hold classes as often as noise. Base clusterers use 0 to 0.8."""
MIN_CORRELATION_Z_SCORE, MIN_CORRELATION_SAMPLES = 6.0, 30
"""Views are correlated if their cross-covariance has this z-score. With fewer common samples the test has
no power, and they are assumed to be."""

# Batch correction
HARMONY_CLUSTERS, HARMONY_SIGMA, HARMONY_THETA, HARMONY_LAMBDA, HARMONY_ITERATIONS = 100, 0.1, 2.0, 0.2, 8
"""Harmony's defaults, with λ per expected sample, and about its usual number of iterations."""
MAX_CENTRING_OVERLAP, MIN_CENTRING_GAIN, SHIFT_ITERATIONS = 0.7, 0.2, 3
"""Centring is tried if the batches overlap less than this after correction, and kept at this gain, which real
batches that differ only in composition do not reach. The shifts settle within a few iterations."""

# Feature screening
MAX_COLUMN_STATISTIC_SAMPLES = 2000
"""Enough for a column's quantiles and correlations."""
MIN_SCREENING_SAMPLES = 30
"""With fewer samples, the tests have no power."""
MAX_INFORMATIVE_FRACTION, NOISE_VARIANCE_RATIO = 1 / 3, 0.25
"""If at most this fraction of the columns is informative, the others together get this fraction of their
variance. It is not 0, as the tests miss weak columns."""
SCREENING_ALPHA, TRACY_WIDOM_QUANTILE = 0.01, 3.3
"""The family-wise error of the correlation tests, and the 99.9% quantile of the top noise eigenvalue."""
SCREENING_PROBE_COLUMNS, MAX_SCREENING_OPERATIONS = 200, 5e10
"""These bound the time for the correlations of column pairs to about a second."""
MODE_INTERVAL_COUNT, MODE_Z_SCORE = 20, 7.0
"""The log width of an interval of m order statistics has the deviation 1 / √m. The threshold is high, as it
compares the widest interval with the narrowest, in thousands of columns."""

# Missing values
QUANTILE_COUNT, MAX_IMPUTATION_FACTORS, MAX_COMMUNALITY = 64, 16, 0.95
"""Imputed values are one of this many quantiles. The factors' cost is quadratic in their number, and the
bound on a column's explained variance keeps one column from determining them."""

# Tables for the mixture model
MAX_LEVELS, MIN_POINT_MASS = 5, 0.3
"""A column is categorical if it has at most this many values. One in which a single value has this fraction
of the samples, such as a floor of 0, is binned into about as many."""
MIN_LOG_SKEWNESS, LOG_OFFSET_FRACTION = 2.0, 0.05
"""Clusters alone rarely cause more skewness. The logarithm's offset is this fraction of the median."""
