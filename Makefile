PYTHON ?= python3
JOBS ?= $(shell nproc)
BIN := .venv/bin

PACKAGES := gcc gcc-multilib libc6-dev python3 python3-dev python3-venv
TEST_PACKAGES := g++ g++-multilib gdb valgrind git csmith libcsmith-dev gcc-12-source xz-utils
TEST_PACKAGES += chromium fonts-dejavu-core fonts-liberation
TEST_PACKAGES += libc6-dbg zsh bc gawk lua5.4 perl sqlite3
TEST_PACKAGES += dwz libclang-rt-dev lld llvm mold musl-tools
TEST_PACKAGES += check libcmocka-dev libtool-bin pkg-config
TEST_PACKAGES += clang debootstrap nasm
TEST_PACKAGES += autoconf automake cmake meson
TEST_PACKAGES += gcc-arm-none-eabi gcc-riscv64-unknown-elf

.PHONY: demo setup test-setup build test lint format benchmark picture bench-bound bench-firmware bench-page lock sweeps

demo: setup ## Install what is missing and trace a sample
	$(BIN)/tracer run c_samples/add.c -m32

setup: ## Install Debian packages, .venv and the compiled modules
	@scripts/apt-install $(PACKAGES)
	@$(MAKE) --no-print-directory .venv/installed build

test-setup: setup node_modules/.package-lock.json
	@scripts/apt-install $(TEST_PACKAGES)

.venv/installed: requirements.lock scripts/tracer scripts/tracer-exec
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement requirements.lock
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

# Node only checks the page's source and the exports. tracer itself needs none.
node_modules/.package-lock.json: package-lock.json
	@command -v npm >/dev/null || scripts/apt-install nodejs npm
	npm ci --silent --ignore-scripts

build: ## Compile the hot modules in place
	@flock setup.py $(BIN)/python setup.py --quiet build_ext --inplace
	@$(BIN)/python -m compileall -q tracer

test: test-setup ## Run the tests
	$(BIN)/pytest --quiet --numprocesses $(JOBS)

COMPILED = $(subst /,.,$(basename $(shell grep -rl --include='_*.py' '^. cython:' tracer)))
lint: setup node_modules/.package-lock.json ## Check style, types, stubs and imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --concise --ignore-disjoint-bases \
		--mypy-config-file pyproject.toml --allowlist scripts/stubtest-allowlist.txt $(COMPILED)
	$(BIN)/lint-imports
	$(BIN)/python -m scripts.import_circles
	$(BIN)/python -m scripts.neutral
	npm run --silent lint

format:
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .
	npm run --silent format

benchmark: setup ## Time tracer beside its peers, with DYNAMORIO=DIR: docs/performance.md
	@scripts/apt-install time valgrind uftrace lua5.4 sqlite3 g++ check pkg-config
	$(BIN)/python -m benchmarks.peers $(DYNAMORIO:%=--dynamorio %)

bench-firmware: test-setup build/puncover/installed ## Set bound beside puncover: docs/firmware.md
	@scripts/apt-install time
	$(BIN)/python -m benchmarks.firmware build/puncover/bin/python

build/puncover/installed:
	$(PYTHON) -m venv build/puncover
	build/puncover/bin/python -m pip install --quiet puncover==0.8.0
	touch $@

bench-bound: test-setup ## Time bound on SQLite and on growing programs: docs/bound.md
	@scripts/apt-install time tcl
	$(BIN)/python -m benchmarks.bound

bench-page: test-setup ## Measure large pages in Chromium
	$(BIN)/python -m benchmarks.page

picture: test-setup ## Draw the README's pictures anew
	$(BIN)/python -m scripts.picture

lock: ## Pin the dependencies anew (needs uv)
	uv pip compile pyproject.toml --group dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock

SWEEPS := $(filter-out sweep,$(basename $(notdir $(wildcard tests/sweeps/*.py))))
sweeps: $(SWEEPS:%=sweep-%) ## The long comparisons: docs/testing.md

.PHONY: other-browsers
sweep-browsers: other-browsers
other-browsers:
	@scripts/apt-install firefox-esr webkit2gtk-driver xvfb xauth

sweep-%: test-setup
	$(BIN)/python -m tests.sweeps.$* --jobs $(JOBS)
