# A thin front for CMakePresets.json. Each target first installs the Debian packages that it lacks.

PREFIX ?= /usr/local
# Most tests wait more than they compute.
TEST_JOBS ?= $(shell echo $$((2 * $$(nproc))))
# For each target.
FUZZ_SECONDS ?= 600
# The full sizes of docs/fault-tests.md.
KILLS ?= 1000
ROUNDS ?= 10
SEEDS ?= 10000

.PHONY: all test test-build test-faults test-seeds stored-data test-clients test-gpu test-kubernetes test-threads fuzz bench bench-scheduler bench-containers bench-failover bench-etcd demo install package image chart lint clean
.NOTPARALLEL:

all:
	@scripts/install-packages build
	cmake --preset release --log-level=WARNING
	cmake --build --preset release

test: test-build
	cmake --preset sanitize --log-level=WARNING
	cmake --build --preset sanitize
	ctest --preset sanitize --parallel $(TEST_JOBS)
	@[ "$$(id -u)" = 0 ] || echo 'Not running as root: the tests that need root will be skipped.'
	scripts/run-tests $(TEST_JOBS)

test-build:
	@scripts/install-packages build package test
	cmake --preset test --log-level=WARNING
	cmake --build --preset test

test-faults: test-build
	for test in tests/e2e/faults-*.sh; do \
	  echo "$$test" && KILLS=$(KILLS) ROUNDS=$(ROUNDS) bash "$$test" build/bin || exit; \
	done

test-seeds: test-build
	scripts/simulate-seeds build/unit/sim_test $(SEEDS)

stored-data: test-build
	tests/stored/make build/bin $(VERSION)

test-clients: all
	tests/clients/run build/bin

# Status 77 means that there is no GPU, which the script has said.
test-gpu: all
	@bash tests/gpu/real-gpu.sh build/bin || [ $$? = 77 ]

test-kubernetes: image
	@scripts/install-packages kubernetes
	@tests/kubernetes/run build/drover-image.tar || [ $$? = 77 ]

test-threads:
	@scripts/install-packages build test sanitizers
	cmake --preset test --log-level=WARNING
	cmake --build --preset test
	cmake --preset thread --log-level=WARNING
	cmake --build --preset thread
	tests/threads/run build build/thread/bin/drover $(THREAD_TESTS)

fuzz:
	@scripts/install-packages build sanitizers
	cmake --preset fuzz --log-level=WARNING
	cmake --build --preset fuzz
	scripts/fuzz build/fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS)

bench: all
	status=0; $(if $(BENCH_OPTIONS),,bench/history build/bin || status=$$?;) \
	  build/bench/bench-load build/bin $(BENCH_OPTIONS) && exit $$status

bench-scheduler: all
	build/bench/bench-scheduler $(BENCH_OPTIONS)
	build/bench/bench-scheduler --preempt --events=1000 $(BENCH_OPTIONS)
	build/bench/bench-scheduler --distinct --events=100 $(BENCH_OPTIONS)

bench-containers: all
	@scripts/install-packages test
	bench/containers build/bin $(BENCH_OPTIONS)

bench-failover: all
	@scripts/install-packages test
	bench/failover build/bin $(BENCH_OPTIONS)

bench-etcd: all
	@scripts/install-packages test
	bench/etcd build/bin $(BENCH_OPTIONS)

demo: all
	@examples/demo build/bin

install: all
	cmake --install build --prefix "$(PREFIX)"

package: all
	@scripts/install-packages package
	scripts/make-package build

image: all
	@scripts/install-packages package image
	scripts/make-image build/bin build/drover-image.tar

chart:
	scripts/make-chart build/chart

lint:
	@scripts/install-packages build test lint
	cmake --preset test --log-level=WARNING
	scripts/lint

clean:
	rm -rf build
