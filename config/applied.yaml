# The applied benchmark; see docs/collections.md. The peer scanpy needs `make .venv-peers/installed`.
collections:
  applied:
    sheet: ../shared/data/applied/sets.csv
    groups: [tables, wide, cells]
    peers: [kmeans-2000, gmm, ward, scanpy]

methods:
  scanpy: {python: .venv-peers/bin/python}
