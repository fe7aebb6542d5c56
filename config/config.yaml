# The defaults. Override keys with --configfile FILE or --config KEY=VALUE; docs/workflow.md lists them.
schedule: short
seeds: [0]
results: results
downloads: downloads
mirror: null
threads: 1
precision: auto
jobs_per_gpu: 1
checkpoint_seconds: 30

methods:
  consensus: {class: consensus, suite: true}
  careful-kmeans: {class: careful-kmeans, suite: true}
  careful-spectral: {class: careful-spectral, suite: true}
  snf: {class: snf, suite: true}
  best-single-view: {class: each-view, best_view: true, suite: true}
  kmeans: {class: kmeans}
  spectral: {class: spectral}
  kmeans-2000: {class: kmeans, settings: {max_features: 2000}}
  gmm: {class: gmm}
  ward: {class: ward}
  scanpy: {class: scanpy}
  consensus-raw: {class: consensus, settings: {prepare: false}}
  consensus-one-graph: {class: consensus, settings: {proposals: [graph]}}
  consensus-no-heads: {class: consensus, settings: {rounds: 0}}
  consensus-no-mixing: {class: consensus, settings: {mixing: false}}

# docs/suite.md explains the suite. A method or a data set joins it with `suite: true`.
suite:
  datasets: null # the catalogue's 28 data sets
  protocols: [complete] # or all
  seeds: {complete: [0, 1, 2], others: [0]}
  ablation: [consensus, consensus-raw, consensus-one-graph, consensus-no-heads, consensus-no-mixing]
  keep: []
  sets_per_job: 14

collections: {} # suites from sheets of labelled data sets; see docs/collections.md
studies: {} # your own analyses; see docs/workflow.md

figures:
  suite_ranks:
    draw: ranks
    caption: Mean ranks by ACC over the suite. A bar joins methods that Nemenyi's test does not distinguish.
    tables: [suite]
  suite_missing:
    draw: missing
    caption: Mean ACC and ARI over the suite, as more samples lack views.
    tables: [suite_missing]

tables:
  leaderboard:
    title: Every multi-view data set
    detailed: true
    datasets: null # every entry of `datasets`, including those that you add
    without: [mnist-1v, fashion-1v, usps-1v]
    rows:
      consensus: {method: consensus}
      DEMVC: {method: demvc}
      careful k-means: {method: careful-kmeans}
      careful spectral: {method: careful-spectral}
  images:
    title: The default method on paired images
    detailed: true
    datasets:
      [noisy-rotating, mnist-usps, mnist-usps-published, mnist-2v, mnist-3v, fashion-2v, fashion-3v, fashion-3v-train]
    rows:
      consensus: {method: consensus}
      careful k-means: {method: careful-kmeans}
  ablation:
    title: The parts of the consensus method
    datasets: [mnist-usps, fashion-2v]
    rows:
      consensus: {method: consensus}
      without preparation: {method: consensus-raw}
      one graph, no vote: {method: consensus-one-graph}
      without refinement: {method: consensus-no-heads}
      without mixing: {method: consensus-no-mixing}
