UV := $(or $(shell command -v uv),.venv-uv/bin/uv)
COMMA := ,
BIN := $(CURDIR)/.venv/bin
SNAKEMAKE := $(BIN)/snakemake

.PHONY: env demo docs test test-slurm test-conda bench

env: .venv/installed

.venv-uv/bin/uv:
	python3 -m venv .venv-uv
	.venv-uv/bin/pip install --quiet uv

# uv finds or fetches the Python that .python-version names. Snakemake needs immutables, which has no wheel
# for 3.14; its wheel for 3.13 includes a pure-Python fallback, so nothing is compiled.
define environment
	$(UV) venv --quiet --clear $(1)
	$(UV) pip install --quiet --python $(1) --python-version 3.13 --only-binary :all: immutables
	$(UV) pip install --quiet --python $(1) --excludes envs/excludes.txt --compile-bytecode $(2)
	touch $(1)/installed
endef

.venv/installed: pyproject.toml envs/constraints.txt | $(UV)
	$(call environment,.venv,--constraint envs/constraints.txt --editable '.[dev$(COMMA)cluster]')

demo: env
	$(SNAKEMAKE) demo/table3.csv --cores all --configfile config/demo.yaml --quiet rules host
	@cat demo/table3.md

.venv-docs/installed: envs/docs.txt | $(UV)
	$(UV) venv --quiet --clear .venv-docs
	$(UV) pip install --quiet --python .venv-docs --requirement $<
	touch $@

# The pages and their linked files keep their relative paths, so each link works in the site and on a git host.
docs: .venv-docs/installed
	rm -rf .manual && mkdir .manual
	tar -cf - README.md CHANGELOG.md docs config mvcpipe/catalogue.yaml | tar -xf - -C .manual
	.venv-docs/bin/python docs/links.py .manual
	.venv-docs/bin/zensical build --clean --strict
	@echo "Open site/index.html"

test: env
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile rules
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

test-slurm: env
	PATH="$(BIN):$$PATH" bash tests/workflow/slurm.sh

test-conda: env
	$(SNAKEMAKE) demo/conda/table3.csv --cores all --sdm conda --configfile config/demo.yaml --config results=demo/conda

.venv-peers/installed: benchmarks/requirements-peers.txt pyproject.toml | $(UV)
	$(call environment,.venv-peers,--requirement $<)

bench: export OMP_NUM_THREADS ?= 1
bench: env .venv-peers/installed
	$(SNAKEMAKE) $(patsubst %,results/views/%.h5,mnist-usps mnist-1v noisy-rotating) --cores all --quiet all
	$(BIN)/python -m benchmarks.ratios results/views
	$(BIN)/python -m benchmarks.step
	$(BIN)/python -m benchmarks.cells --peer .venv-peers/bin/python
	.venv-peers/bin/python -m benchmarks.snf
	.venv-peers/bin/python -m benchmarks.peers results/views
