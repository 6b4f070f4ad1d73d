PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
# Each worker holds the two real models. WORKERS=0 runs the tests in one process, as --pdb needs.
WORKERS ?= 2
BENCHMARKS ?= steps runs start page csd distortion remote classroom

.PHONY: run lessons test lint fuzz bench gpu recordings peers llama

run: $(READY)
	$(BIN)/python app.py $(ARGS)

lessons: $(READY)
	$(BIN)/jupyter lab notebooks

test: $(READY)
	$(BIN)/python -m pytest -n $(WORKERS) --dist worksteal $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

recordings: $(READY)
	$(BIN)/python -m playground.inspector.recordings $(ARGS)

fuzz: $(READY)
	$(BIN)/python -m tests.fuzz $(ARGS)

bench: $(READY)
	set -e; for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name; done
	$(BIN)/python -m benchmarks.growth
	$(BIN)/python -m benchmarks.explosions --jobs auto check
	$(if $(SCHEMAS),$(BIN)/python -m benchmarks.schemas $(SCHEMAS))
	$(if $(SCHEMAS),$(BIN)/python -m benchmarks.masks $(SCHEMAS))
	$(if $(SCHEMAS),$(BIN)/python -m benchmarks.engines $(SCHEMAS))

# It needs no network and no Gradio.
gpu: $(READY)
	$(BIN)/python -m pytest tests/decoding/test_cuda.py
	$(BIN)/python -m benchmarks.steps --random 150000 --length 0 $(ARGS)

# Without their dependencies, since xgrammar asks for triton and needs none of it here.
peers: $(READY)
	$(BIN)/pip install --disable-pip-version-check --no-deps -r requirements-peers.txt

# The tests of remote models against a real server are skipped without it.
llama:
	test -x .llama/bin/llama-server || micromamba create -y -q -p ./.llama -c conda-forge "llama.cpp=9222=cpu*"

$(READY): requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --disable-pip-version-check -r requirements.txt
	$(BIN)/pip install --disable-pip-version-check --no-deps -e .
	touch $@
