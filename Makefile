# Each target sets up what it needs, inside this folder and without root.

PYTHON ?= python3
VENV ?= .venv
PYTEST_ARGS ?= -n auto --maxprocesses 8

BIN := $(abspath $(VENV))/bin
PIP := "$(BIN)/python" -m pip --disable-pip-version-check --quiet
SOURCES := Cargo.toml Cargo.lock $(shell find crates -type f -not -path '*/tests/*')

# PyO3 and maturin must use this environment, whichever one is active.
export PYO3_PYTHON := $(BIN)/python
export VIRTUAL_ENV := $(abspath $(VENV))
unexport CONDA_PREFIX

.PHONY: setup demo test lint bench
.PRECIOUS: $(VENV)/.has-%

setup: $(VENV)/.built

demo: setup
	GRANUM_CACHE_DIR="$(CURDIR)/cache/demo" "$(BIN)/python" examples/lennard_jones.py

test: setup $(VENV)/.has-test
	cargo test --workspace --exclude granum-py --quiet
	"$(BIN)/python" -m pytest $(PYTEST_ARGS)

lint: $(VENV)/.built $(VENV)/.has-lint
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --quiet -- -D warnings
	"$(BIN)/ruff" format --check
	"$(BIN)/ruff" check
	"$(BIN)/mypy"

bench: setup $(VENV)/.has-bench
	"$(BIN)/python" -m benchmarks

$(VENV)/.created:
	@$(PYTHON) -c 'import sys; sys.exit("granum needs Python 3.11 or later: make PYTHON=..." if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv $(VENV)
	$(PIP) install "pip>=25.1"
	@touch $@

# One of the dependency groups in pyproject.toml.
$(VENV)/.has-%: pyproject.toml $(VENV)/.created
	$(PIP) install --group $*
	@touch $@

$(VENV)/.built: $(VENV)/.has-build $(SOURCES)
	"$(BIN)/maturin" develop --release
	@"$(BIN)/python" -m compileall -q python
	@touch $@
