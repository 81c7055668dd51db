# Every target installs what it needs into .venv. It takes Python 3.14+, Rust 1.100+ and a C compiler.
PYTHON ?= python3
VENV := $(CURDIR)/.venv
PROFILE ?= release
PREFIX ?= /usr/local
TARGET := $(or $(CARGO_TARGET_DIR),target)
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)

export PATH := $(VENV)/bin:$(PATH)
export VIRTUAL_ENV := $(VENV)
# The build finds OpenBLAS through this Python.
export PYO3_PYTHON := $(VENV)/bin/python
# cargo would otherwise look for a job server that it cannot reach.
unexport MAKEFLAGS MFLAGS

.PHONY: build demo test test-rust lint docs bench accuracy dist install-c wasm test-wasm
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

# The release build keeps only one core busy, so cargo's tests run beside it.
test: $(VENV)/test.installed $(VENV)/build.installed
	$(MAKE) --jobs=2 build test-rust
	$(VENV)/bin/pytest --numprocesses 2

test-rust: $(VENV)/build.installed
	cargo test --quiet --workspace --exclude eigenpipe-binding --exclude eigenpipe-wasm

lint: $(VENV)/lint.installed
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	PYTHONPATH=python $(VENV)/bin/lint-imports --no-cache
	cargo fmt --all --check
	cargo clippy --quiet --workspace --all-targets -- -D warnings

docs: $(VENV)/docs.installed
	$(VENV)/bin/mkdocs build --strict

bench: $(VENV)/bench.installed build
	$(VENV)/bin/python -m benches $(ONLY)

# zig links against an old glibc, so that the wheel runs wherever its OpenBLAS does.
dist: $(VENV)/dist.installed
	rm -rf dist
	$(VENV)/bin/python tools/third_party_licences.py > LICENSE-THIRD-PARTY.txt
	$(VENV)/bin/maturin sdist --out dist
	$(VENV)/bin/maturin build --release --locked --out dist --interpreter $(PYO3_PYTHON) \
		$(if $(filter Linux,$(shell uname)),--zig --compatibility manylinux_2_28 --auditwheel check)

accuracy: $(VENV)/bench.installed build
	$(VENV)/bin/python -m benches.accuracy

# The rest needs no Python.
install-c: BUILT = $(TARGET)/$(if $(filter dev,$(PROFILE)),debug,$(PROFILE))
install-c: LIB = $(DESTDIR)$(PREFIX)/lib
install-c:
	cargo build --quiet --locked --profile $(PROFILE) -p eigenpipe-capi
	mkdir -p "$(DESTDIR)$(PREFIX)/include" "$(LIB)/pkgconfig" "$(LIB)/cmake/eigenpipe"
	install -m 644 rust/capi/include/eigenpipe.h "$(DESTDIR)$(PREFIX)/include"
	install -m 644 "$(BUILT)/libeigenpipe.a" "$(LIB)"
	install "$(BUILT)/libeigenpipe.$(if $(filter Darwin,$(shell uname)),dylib,so)" "$(LIB)"
	install -m 644 rust/capi/install/eigenpipeConfig.cmake "$(LIB)/cmake/eigenpipe"
	sed s/@VERSION@/$(VERSION)/ rust/capi/install/eigenpipe.pc.in > "$(LIB)/pkgconfig/eigenpipe.pc"
	sed s/@VERSION@/$(VERSION)/ rust/capi/install/eigenpipeConfigVersion.cmake.in \
		> "$(LIB)/cmake/eigenpipe/eigenpipeConfigVersion.cmake"

# The command must be of the crate's own version.
BINDGEN_VERSION := $(shell sed -n '/^name = "wasm-bindgen"$$/{n;s/.*"\(.*\)"/\1/p;}' Cargo.lock)
BINDGEN := $(TARGET)/wasm-bindgen-$(BINDGEN_VERSION)

$(BINDGEN)/bin/wasm-bindgen:
	cargo install --quiet --locked --debug --root $(BINDGEN) --bin wasm-bindgen \
		wasm-bindgen-cli@$(BINDGEN_VERSION)

wasm: $(BINDGEN)/bin/wasm-bindgen
	test -d "$$(rustc --print target-libdir --target wasm32-unknown-unknown)" \
		|| rustup target add wasm32-unknown-unknown
	RUSTFLAGS='-C target-feature=+simd128' \
		cargo build --quiet --locked --profile wasm --target wasm32-unknown-unknown -p eigenpipe-wasm
	$< --target web --out-dir build/wasm --out-name eigenpipe \
		--remove-name-section --remove-producers-section \
		$(TARGET)/wasm32-unknown-unknown/wasm/eigenpipe_wasm.wasm
	sed s/@VERSION@/$(VERSION)/ rust/wasm/package.json.in > build/wasm/package.json

test-wasm: wasm
	node --test rust/wasm/tests/*.test.mjs
