schedule: tiny
datasets:
  digits: {recipe: digits, n_clusters: 10}
pretrainings:
  conv: {pretrain_steps: 30}
methods:
  demvc: {settings: {steps: 20, turn: 10, restarts: 1}}
  demvc-plain: {settings: {steps: 20, turn: 10, restarts: 1}}
  demvc-coo: {settings: {steps: 20, turn: 10, restarts: 1}}
  single-view: {class: dec, settings: {pretrain_steps: 1}}
tables:
  table3:
    datasets: [digits]
    rows: {IDEC-V1: null, IDEC-V2: null, DEMVC without reseeding: null, consensus: null}
  own:
    title: Mine & 100% ours
    detailed: true
    datasets: [mine]
    rows:
      careful k-means: null
      "=mixture": {method: mixture}
      hub-DEC: {method: hub-dec}
      Single view: {method: single-view}
hub_experiment: {datasets: [mine], seeds: [0, 1]}
figures:
  figure4: {datasets: [digits]}
  figure5: {datasets: [mine], methods: {DEMVC: hub-dec}}
  compute: {tables: [table3, own]}
  figure6: {datasets: [digits], methods: {IDEC: demvc}}
