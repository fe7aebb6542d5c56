# Two views of scikit-learn's bundled digits. It needs no download.
schedule: demo
results: demo
datasets:
  digits: {recipe: digits, n_clusters: 10}
pretrainings:
  conv: {pretrain_epochs: 10}
tables:
  table3: {datasets: [digits]}
