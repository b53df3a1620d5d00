# make            build build/bin/tcsim
# make demo       run a compiler-made GEMM, and compare it with a GPU's recording
# make test       the tests; CI also runs test-sanitize-quick and lint
# make test-full  also the slow tests, more of the sanitizers, fuzzers and NEON
# make bench      speed, as ratios to Eigen
# make corpus     CUTLASS's examples under exec, and with a card under diff; ONLY='48_* sm_80' picks
# make corpus-python  kernel libraries and languages from PyPI; part of a whole make corpus
# make wheel      dist/tcsim-*.whl, for every Python from 3.10 on
# make docs       the manual as a site, in build/site
# make lint       clang-format, clang-tidy, ruff and mypy; make format rewrites
# Each target first installs what it lacks, with apt-get and, for the tests, pip.

BUILD_PACKAGES := g++ ccache cmake ninja-build libcli11-dev libedit-dev libeigen3-dev libfmt-dev \
  libhwy-dev liblz4-dev libtbb-dev libtomlplusplus-dev libzstd-dev nlohmann-json3-dev
TEST_PACKAGES := libgtest-dev libgmock-dev chromium clang lcov libclang-rt-dev python3-dev python3-venv
LINT_PACKAGES := clang-format clang-tidy libbenchmark-dev ocl-icd-opencl-dev
FULL_PACKAGES := qemu-user g++-aarch64-linux-gnu

JOBS ?= $(shell nproc)
PREFIX ?= /usr/local
FUZZ_SECONDS ?= 60
MANYLINUX ?= manylinux_2_34_$(shell uname -m)
NEED := scripts/install-packages
PYTEST := .venv/bin/pytest -q -n $(JOBS)
CORPUS_PYTEST := .venv/bin/python -m pytest -q --disable-warnings
# Rubin's kernels need the CUDA 13 build of CuTe DSL, which is kept apart from the tests' packages.
RUBIN := $(CURDIR)/.venv/rubin
ON_RUBIN := PYTHONPATH=$(RUBIN):$(RUBIN)/nvidia_cutlass_dsl/dsl_packages build/bin/tcsim exec --arch sm_107a --sms 4
QUICK_TESTS := tests/sim/machine/test_findings.py tests/sim/launch/test_inputs.py tests/sim/check/test_races.py
WITH_PYTHON := -DTCSIM_BUILD_PYTHON=ON -DPython_EXECUTABLE=$(CURDIR)/.venv/bin/python
# Symbolic links are left out, since clang-format would replace each with a copy.
SOURCES = $(shell find $$(git ls-files '*.h' '*.cpp' '*.cu' '*.cuh') -type f)

.PHONY: all demo install test test-build test-gpu test-full test-sanitize test-sanitize-quick \
  test-fuzz test-neon corpus corpus-python bench wheel docs lint format clean
.NOTPARALLEL:

all:
	@$(NEED) $(BUILD_PACKAGES)
	@test -f build/build.ninja || cmake --preset release -DTCSIM_BUILD_TESTS=OFF
	cmake --build build -j $(JOBS) --target tcsim_cli

demo: all
	build/bin/tcsim run traces/kernels/triton_sm80_fp16 traces/kernels/pipelined traces/kernels/specialised_fp16

install: all
	cmake --install build --prefix $(PREFIX)

.venv/ready: tests/requirements.txt tests/requirements-nvcc.txt tests/requirements-ptxas.txt
	@$(NEED) $(TEST_PACKAGES)
	python3 -m venv .venv
	.venv/bin/pip install -q --no-compile -r tests/requirements.txt
	.venv/bin/pip install -q --no-deps nvidia-cutlass==4.2.0.0
	command -v nvcc || .venv/bin/pip install -q -r tests/requirements-nvcc.txt
	.venv/bin/pip install -q --no-deps --upgrade --target .venv/ptxas -r tests/requirements-ptxas.txt
	touch $@

test-build: .venv/ready
	@$(NEED) $(BUILD_PACKAGES) $(TEST_PACKAGES)
	cmake --preset release -DTCSIM_BUILD_TESTS=ON $(WITH_PYTHON)
	cmake --build build -j $(JOBS)

test: test-build
	ctest --test-dir build -j $(JOBS) --output-on-failure --output-junit ctest.xml
	$(PYTEST) -m 'not slow' --junit-xml build/pytest.xml

test-gpu: all .venv/ready
	TCSIM_REQUIRE_GPU=1 .venv/bin/pytest -q -m gpu tests/gpu --junit-xml build/pytest.xml

test-full: docs test test-sanitize-quick test-sanitize test-fuzz test-neon
	$(PYTEST) -m slow --dist worksteal

# ASan and UBSan on the tests of bad input and of findings, and TSan on the scheduler.
test-sanitize-quick: .venv/ready
	@$(NEED) $(BUILD_PACKAGES) $(TEST_PACKAGES)
	cmake --preset asan
	cmake --build build/asan -j $(JOBS) --target tcsim_cli
	TCSIM=build/asan/bin/tcsim $(PYTEST) -m 'not slow and not release' $(QUICK_TESTS)
	cmake --preset tsan
	cmake --build build/tsan -j $(JOBS) --target tcsim_thread_tests
	build/tsan/bin/tcsim_thread_tests --gtest_brief=1

test-sanitize: .venv/ready
	@$(NEED) $(BUILD_PACKAGES) $(TEST_PACKAGES) $(FULL_PACKAGES)
	cmake --preset sanitize
	cmake --build build/sanitize -j $(JOBS)
	ctest --test-dir build/sanitize -j $(JOBS) --output-on-failure
	TCSIM=build/sanitize/bin/tcsim $(PYTEST) -m 'not slow and not release' --ignore tests/apps/python

test-fuzz:
	@$(NEED) $(BUILD_PACKAGES) $(TEST_PACKAGES) $(FULL_PACKAGES)
	cmake --preset fuzz
	cmake --build build/fuzz -j $(JOBS) --target fuzz_ptx fuzz_npy fuzz_fatbin fuzz_cubin
	for kind in ptx npy fatbin cubin; do \
	  mkdir -p build/fuzz/$$kind && \
	  find traces tests/fuzz/seeds -name "*.$$kind" -size -20k -exec cp --backup=numbered {} build/fuzz/$$kind \; && \
	  build/fuzz/bin/fuzz_$$kind -max_total_time=$(FUZZ_SECONDS) -timeout=20 \
	    -artifact_prefix=build/fuzz/ build/fuzz/$$kind || exit; \
	done

test-neon:
	@$(NEED) $(BUILD_PACKAGES) $(TEST_PACKAGES) $(FULL_PACKAGES)
	cmake -S tests/neon -B build/neon -G Ninja
	cmake --build build/neon -j $(JOBS)
	qemu-aarch64 build/neon/tile_test

corpus: all .venv/ready $(if $(ONLY),,corpus-python)
	set -f; .venv/bin/python tests/corpus/run.py --jobs $(JOBS) $(ONLY)

# cuTile's compiler needs a newer toolkit than PyTorch allows, so it has a folder of its own.
build/tileiras: tests/corpus/requirements-tileiras.txt .venv/ready
	rm -rf $@
	.venv/bin/pip install -q --no-deps --target $@ -r $<

corpus-python: all .venv/ready build/tileiras
	.venv/bin/pip install -q -r tests/requirements.txt -r tests/corpus/requirements.txt
	for arch in sm_90a sm_100a; do \
	  build/bin/tcsim exec --arch $$arch --sms 4 --deny layout -- $(CORPUS_PYTEST) \
	    $(addprefix tests/corpus/,packages.py languages.py jax_kernels.py) || exit; \
	done
	$(CORPUS_PYTEST) tests/corpus/faults.py
	.venv/bin/pip install -q --no-deps --upgrade --target $(RUBIN) -r tests/corpus/requirements-rubin.txt
	$(ON_RUBIN) -- $(CORPUS_PYTEST) tests/corpus/rubin.py -k 'not relaxed'
	$(ON_RUBIN) --allow race/relaxed-flag -- $(CORPUS_PYTEST) tests/corpus/rubin.py -k relaxed

bench: .venv/ready
	@$(NEED) $(BUILD_PACKAGES) libbenchmark-dev ocl-icd-opencl-dev pocl-opencl-icd
	cmake --preset release -DTCSIM_BUILD_BENCH=ON
	cmake --build build -j $(JOBS) --target tcsim_bench
	.venv/bin/python -m bench.workloads build/workloads
	.venv/bin/python tests/corpus/run.py 48_hopper_warp_specialized_gemm
	build/bin/tcsim_bench
	.venv/bin/python -m bench.step_back

build/tools/ready: scripts/requirements.txt
	@$(NEED) python3-venv
	python3 -m venv build/tools
	build/tools/bin/pip install -q -r scripts/requirements.txt
	touch $@

# build-wheel lies beside build, so that ccache sees the same relative paths in both.
wheel: build/tools/ready
	@$(NEED) $(BUILD_PACKAGES) python3-dev
	rm -f build-wheel/*.whl
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) build/tools/bin/pip wheel -v --no-deps --no-build-isolation \
	  -C build-dir=build-wheel -w build-wheel .
	PATH="$(CURDIR)/build/tools/bin:$$PATH" auditwheel repair --plat $(MANYLINUX) --only-plat \
	  -w dist build-wheel/*.whl

docs: build/tools/ready
	@$(NEED) doxygen
	build/tools/bin/mkdocs build --strict
	doxygen scripts/Doxyfile

lint: .venv/ready
	@$(NEED) $(BUILD_PACKAGES) $(TEST_PACKAGES) $(LINT_PACKAGES)
	@clang-format --dry-run --Werror $(SOURCES)
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	cmake --preset lint $(WITH_PYTHON)
	@JOBS=$(JOBS) .venv/bin/python scripts/tidy.py build/lint $(filter %.cpp,$(SOURCES))

format: .venv/ready
	@clang-format -i $(SOURCES)
	.venv/bin/ruff check --fix --exit-zero
	.venv/bin/ruff format

clean:
	rm -rf build build-wheel dist
