# One variant of `consensus` per refiner and per base clusterer, with that one left out:
# snakemake results/suite_ablation.csv --cores all --configfile config/ablation.yaml
methods:
  no-refiner-split-merge: {class: consensus, settings: {refiners: [modularity, spectral, cross-view]}}
  no-refiner-modularity: {class: consensus, settings: {refiners: [split-merge, spectral, cross-view]}}
  no-refiner-spectral: {class: consensus, settings: {refiners: [split-merge, modularity, cross-view]}}
  no-refiner-cross-view: {class: consensus, settings: {refiners: [split-merge, modularity, spectral]}}
  no-proposal-kmeans: {class: consensus, settings: {proposals: [graph, shared, expressed, graphs, coarse, medium, whitened, shared-detail, compact, slow, mixture]}}
  no-proposal-graph: {class: consensus, settings: {proposals: [kmeans, shared, expressed, graphs, coarse, medium, whitened, shared-detail, compact, slow, mixture]}}
  no-proposal-shared: {class: consensus, settings: {proposals: [kmeans, graph, expressed, graphs, coarse, medium, whitened, shared-detail, compact, slow, mixture]}}
  no-proposal-expressed: {class: consensus, settings: {proposals: [kmeans, graph, shared, graphs, coarse, medium, whitened, shared-detail, compact, slow, mixture]}}
  no-proposal-graphs: {class: consensus, settings: {proposals: [kmeans, graph, shared, expressed, coarse, medium, whitened, shared-detail, compact, slow, mixture]}}
  no-proposal-coarse: {class: consensus, settings: {proposals: [kmeans, graph, shared, expressed, graphs, medium, whitened, shared-detail, compact, slow, mixture]}}
  no-proposal-medium: {class: consensus, settings: {proposals: [kmeans, graph, shared, expressed, graphs, coarse, whitened, shared-detail, compact, slow, mixture]}}
  no-proposal-whitened: {class: consensus, settings: {proposals: [kmeans, graph, shared, expressed, graphs, coarse, medium, shared-detail, compact, slow, mixture]}}
  no-proposal-shared-detail: {class: consensus, settings: {proposals: [kmeans, graph, shared, expressed, graphs, coarse, medium, whitened, compact, slow, mixture]}}
  no-proposal-compact: {class: consensus, settings: {proposals: [kmeans, graph, shared, expressed, graphs, coarse, medium, whitened, shared-detail, slow, mixture]}}
  no-proposal-slow: {class: consensus, settings: {proposals: [kmeans, graph, shared, expressed, graphs, coarse, medium, whitened, shared-detail, compact, mixture]}}
  no-proposal-mixture: {class: consensus, settings: {proposals: [kmeans, graph, shared, expressed, graphs, coarse, medium, whitened, shared-detail, compact, slow]}}

suite:
  ablation:
    - consensus
    - no-refiner-split-merge
    - no-refiner-modularity
    - no-refiner-spectral
    - no-refiner-cross-view
    - no-proposal-kmeans
    - no-proposal-graph
    - no-proposal-shared
    - no-proposal-expressed
    - no-proposal-graphs
    - no-proposal-coarse
    - no-proposal-medium
    - no-proposal-whitened
    - no-proposal-shared-detail
    - no-proposal-compact
    - no-proposal-slow
    - no-proposal-mixture
