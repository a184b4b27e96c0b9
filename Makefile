PYTHON ?= python3
TABLE ?= domainshuttle_modules,omni_components
SEEDS ?= 0
SCALE ?= tiny
# LAUNCHER=slurm sends `ablation` to a cluster.
LAUNCHER ?= basic
# Further overrides for `demo`, `ablation` and `bench`, as in ARGS="dry_run=true".
ARGS ?=

BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: install demo ablation bench test test-cluster test-models lint

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: $(INSTALLED)
	$(BIN)/omnishuttle train experiment=unified scale=demo out=outputs/demo $(ARGS)

ablation: $(INSTALLED)
	$(BIN)/omnishuttle ablate "table=[$(TABLE)]" "seeds=[$(SEEDS)]" scale=$(SCALE) hydra/launcher=$(LAUNCHER) $(ARGS)

bench: $(INSTALLED)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[bench]"
	$(BIN)/python -m benchmarks $(ARGS)

test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

test-cluster: $(INSTALLED)
	bash tests/cluster/run.sh $(BIN)/pytest tests/cluster/test_sweep.py tests/cluster/test_array.py tests/cluster/test_curation.py

# Downloads the light perception models.
test-models: $(INSTALLED)
	$(BIN)/pytest tests/models

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
