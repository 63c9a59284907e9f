# A thin layer over CMake that also installs what is missing. See docs/building.md.

BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
PROMPT ?= The best way to learn a new language is
TOKENS ?= 40
FUZZ_SECONDS ?= 3
PREFIX ?= /usr/local

MAIN_PYTHON := .venv/jax-0.10/bin/python
NEWEST_PYTHON = $(lastword $(MAIN_PYTHON) $(shell ls .venv/jax-0.12/bin/python 2>/dev/null))
CONFIGURE = cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING $(CMAKE_FLAGS)
TESTS_OFF_IF_NEW = $(if $(wildcard $(BUILD)/CMakeCache.txt),,-DMESHRUN_BUILD_TESTS=OFF)
COMPILE = cmake --build $(BUILD) --parallel $(JOBS)

export MESHRUN = $(abspath $(BUILD))/meshrun
export PROMPT

.NOTPARALLEL:
.PHONY: all demo test test-newest-jax conformance sanitize fuzz bench lint format gpt2 wheel clean
.PHONY: install deb check-packages abi-baseline sanitize-threads coverage
.PHONY: installed-parts environment environments test-packages

all: environment
	@$(CONFIGURE) $(TESTS_OFF_IF_NEW)
	@$(COMPILE)

demo:
	@scripts/install_packages.sh core
	@$(CONFIGURE) $(TESTS_OFF_IF_NEW)
	@$(COMPILE) --target meshrun_cli first_program pipeline
	$(BUILD)/examples/first_program examples/first_program/fit_line.jaxexport
	$(BUILD)/meshrun run examples/first_program/fit_line.jaxexport '[0,1,2,3]' '[1,3,5,7]'
	$(BUILD)/meshrun inspect examples/pipeline/train_step.jaxexport \
	  --pipeline examples/pipeline/pipeline.json | sed -n '/^schedule/,$$p'
	$(BUILD)/examples/pipeline $(addprefix examples/pipeline/,train_step.jaxexport pipeline.json gettysburg.txt)

test: environment test-packages
	@$(CONFIGURE) -DMESHRUN_BUILD_TESTS=ON
	@$(COMPILE)
	@$(MAIN_PYTHON) scripts/run_tests.py $(BUILD) $(MAIN_PYTHON)

test-newest-jax: all environments test-packages
	@[ $(NEWEST_PYTHON) = $(MAIN_PYTHON) ] || \
	  $(MAIN_PYTHON) scripts/run_tests.py $(BUILD) $(NEWEST_PYTHON) --only-jax

conformance: all environments test-packages
	MESHRUN_HARNESSES=all $(NEWEST_PYTHON) -m pytest -qs tests/conformance/test_harnesses.py
	MESHRUN_HARNESSES=all $(MAIN_PYTHON) scripts/run_tests.py $(BUILD) $(NEWEST_PYTHON) --only \
	  tests/conformance/test_plugin_harnesses.py tests/conformance/check_functions.py \
	  $(wildcard $(patsubst %,tests/%/check_*.py,autodiff cross compiler/spmd plugin cluster))
	@scripts/make_environment.sh libraries 3.12 optional
	[ ! -d .venv/libraries ] || \
	  .venv/libraries/bin/python -m pytest -q tests/conformance/check_libraries.py

# LeakSanitizer can crash on the thread-local data of a library that was opened at run time.
sanitize: export ASAN_OPTIONS := intercept_tls_get_addr=0
sanitize: override BUILD := $(BUILD)-sanitize
sanitize: environment test-packages
	@$(CONFIGURE) -DMESHRUN_BUILD_TESTS=ON -DMESHRUN_SANITIZE=address,undefined
	@$(COMPILE)
	@$(MAIN_PYTHON) scripts/run_tests.py $(BUILD)

sanitize-threads: override BUILD := $(BUILD)-threads
sanitize-threads: environment test-packages
	@$(CONFIGURE) -DCMAKE_BUILD_TYPE=None -DMESHRUN_BUILD_TESTS=ON -DMESHRUN_SANITIZE=thread
	@$(COMPILE) --target tests/all
	@$(MAIN_PYTHON) scripts/run_tests.py $(BUILD)

coverage: override BUILD := $(BUILD)-coverage
coverage: environment test-packages
	@$(CONFIGURE) -DMESHRUN_BUILD_TESTS=ON -DMESHRUN_COVERAGE=ON
	@$(COMPILE)
	@find $(BUILD) -name '*.gcda' -delete
	-@$(MAIN_PYTHON) scripts/run_tests.py $(BUILD) $(MAIN_PYTHON)
	@$(MAIN_PYTHON) scripts/report_coverage.py $(BUILD)

fuzz: override BUILD := $(BUILD)-fuzz
fuzz: environment
	@scripts/install_packages.sh fuzz
	@$(CONFIGURE) -DCMAKE_C_COMPILER=clang-14 -DCMAKE_BUILD_TYPE=Fuzz -DMESHRUN_BUILD_TESTS=OFF \
	  -DMESHRUN_FUZZ=ON -DMESHRUN_SANITIZE=address,undefined,fuzzer-no-link
	@$(COMPILE) --target fuzzers
	@scripts/fuzz.sh $(BUILD) $(JOBS) $(FUZZ_SECONDS) $(FUZZERS)

# A section is left out if its environment cannot be made.
bench: all environments test-packages
	@$(COMPILE) --target bench_all_reduce bench_products bench_limits
	-@scripts/make_environment.sh libraries 3.12 optional
	-@scripts/make_environment.sh iree 3.12 optional
	@$(NEWEST_PYTHON) -m bench $(CASES) $(BENCH_FLAGS)

lint: environment test-packages
	@scripts/install_packages.sh lint
	@$(CONFIGURE) -DMESHRUN_BUILD_TESTS=ON
	@scripts/lint.sh $(BUILD) $(JOBS)

format: environment
	@scripts/install_packages.sh lint
	@scripts/lint.sh --format

gpt2: all $(BUILD)/gpt2/decode.jaxexport
	@$(BUILD)/examples/gpt2 $(BUILD)/gpt2 "$$PROMPT" $(TOKENS)

$(BUILD)/gpt2/decode.jaxexport: examples/gpt2/export.py
	$(MAIN_PYTHON) $< $(BUILD)/gpt2

installed-parts: environment
	@$(CONFIGURE) $(TESTS_OFF_IF_NEW)
	@$(COMPILE) --target meshrun_installed

install: installed-parts
	cmake --install $(BUILD) --prefix "$(PREFIX)"

deb: installed-parts
	@scripts/install_packages.sh packages
	cpack --config $(BUILD)/CPackConfig.cmake -B $(BUILD)/deb

check-packages: all
	@scripts/install_packages.sh packages
	$(MAIN_PYTHON) -m pytest -q tests/packages/check_packages.py

abi-baseline: override PREFIX = $(abspath $(BUILD))/installed
abi-baseline: install
	@scripts/install_packages.sh packages
	$(MAIN_PYTHON) scripts/abi.py "$(PREFIX)" --refresh

wheel: environment
	$(MAIN_PYTHON) -m pip wheel --no-deps --wheel-dir $(BUILD)/wheel .

clean:
	rm -rf $(BUILD) $(addprefix $(BUILD)-,sanitize threads fuzz coverage)

environment:
	@scripts/install_packages.sh core build
	@scripts/make_environment.sh jax-0.10 3.11

environments: environment
	@scripts/make_environment.sh jax-0.12 3.12 optional

test-packages:
	@scripts/install_packages.sh test
