# Every target installs what it needs into .venv. It takes Python 3.11+, Rust and a C compiler.
PYTHON ?= python3
VENV := $(CURDIR)/.venv
PROFILE ?= release

export PATH := $(VENV)/bin:$(PATH)
export VIRTUAL_ENV := $(VENV)
# The build finds OpenBLAS through this Python.
export PYO3_PYTHON := $(VENV)/bin/python

.PHONY: build demo test lint bench accuracy dist
.PRECIOUS: $(VENV)/%.installed

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --upgrade "pip>=25.1"

$(VENV)/%.installed: pyproject.toml | $(VENV)/pyvenv.cfg
	$(VENV)/bin/pip install --quiet --group $*
	touch $@

build: $(VENV)/build.installed
	$(VENV)/bin/maturin develop --quiet --profile $(PROFILE)

demo: $(VENV)/demo.installed build
	$(VENV)/bin/python examples/demo.py

test: $(VENV)/test.installed build
	cargo test --quiet --workspace --exclude eigenpipe-binding
	$(VENV)/bin/pytest --numprocesses 2

lint: $(VENV)/lint.installed
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	PYTHONPATH=python $(VENV)/bin/lint-imports --no-cache
	cargo fmt --all --check
	cargo clippy --quiet --workspace --all-targets -- -D warnings

bench: $(VENV)/bench.installed build
	$(VENV)/bin/python -m benches $(ONLY)

# zig links against an old glibc, so that the wheel runs wherever its OpenBLAS does.
dist: $(VENV)/dist.installed
	rm -rf dist
	$(VENV)/bin/python tools/third_party_licences.py > LICENSE-THIRD-PARTY.txt
	$(VENV)/bin/maturin sdist --out dist
	$(VENV)/bin/maturin build --release --locked --out dist $(if $(filter Linux,$(shell uname)),--zig --compatibility manylinux_2_28 --auditwheel check)

accuracy: $(VENV)/bench.installed build
	$(VENV)/bin/python -m benches.accuracy
