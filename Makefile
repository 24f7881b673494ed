PYTHON ?= python3
BIN := venv/bin

.PHONY: setup lint test test-fast test-long test-versions demo bench

setup: venv/.installed
	$(BIN)/python -m lab setup

# Pulumi finds a program's plugins through pip, so the venv must hold it.
venv/.installed: requirements.txt requirements-dev.txt pyproject.toml lab/locks/venv.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv venv
	test -x $(BIN)/uv || $(BIN)/pip install --quiet -c lab/locks/venv.txt uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -r requirements-dev.txt -e .
	$(BIN)/python -m compileall -q components vllm_cluster
	touch $@

lint: venv/.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

NO_LAB := -m "not lab and not real and not versions"
ifeq ($(shell id -u),0)
SELECT := -m "not long and not versions"
else
SELECT := $(NO_LAB)
SKIPPED := yes
endif

# Three workers keep two cores busy, as lab tests often wait. tests/conftest.py sets the order.
test: setup
	$(BIN)/python -m pytest -n 3 --dist loadgroup --no-loadscope-reorder $(SELECT)
	.tools/py37/bin/python -m pytest -q tests/agent
	$(if $(SKIPPED),@echo "Skipped: the tests that boot lab hosts or run real vLLM. They need root: sudo make test")

# All that needs no lab.
test-fast: venv/.installed
	$(BIN)/python -m pytest -q -n 2 --dist worksteal $(NO_LAB)

# The soaks and other long lab tests. They need root.
test-long: setup
	$(BIN)/python -m pytest -n 2 --dist loadgroup -m long

# Real vLLM in each version that a shipped stack names. It needs root, and about 18 GB more disk.
test-versions: setup
	$(BIN)/python -m lab.versions install
	$(BIN)/python -m pytest -m versions tests/versions

demo: setup
	$(BIN)/python -m lab demo

bench: setup
	$(BIN)/python -m benchmarks
