# For --sdm conda. Jobs find mvcpipe itself where Snakemake found it.
# The libraries come through pip, as conda-forge's builds trail the releases that pyproject.toml requires.
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pip:
      - anndata>=0.14
      - charset-normalizer>=3.5
      - filelock>=4.8
      - graspologic-native>=1.3
      - h5py>=3.16
      - jinja2>=3.1
      - matplotlib>=3.11
      - mudata>=0.4
      - numba>=0.68
      - numpy>=2.5
      - pandas>=3.1
      - platformdirs>=4.17
      - pyarrow>=27
      - python-calamine>=0.12
      - pyyaml>=6
      - rdata>=1.1
      - requests>=2.34
      - scikit-learn>=1.10
      - scipy>=1.18
      - threadpoolctl>=3.8
      - torch>=2.16
      - tqdm>=4.70
      - umap-learn>=0.6
      - urllib3>=2.8
      - zarr>=3.5
