# `make help` lists the targets.

CARGO ?= cargo
# The minor version of Kubernetes for the demo and the tests, 1.30 to 1.34.
export K8S ?= 1.34
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
IMAGE ?= localhost/valet:$(VERSION)
TARGET ?= $(shell uname -m)-unknown-linux-gnu

OUT := $(or $(CARGO_TARGET_DIR),target)
PROGRAMS := valet-controller valet-webhook valet-web valetctl
# The programs as they ship, which is also how they are measured.
BUILD_STATIC := RUSTFLAGS="-C target-feature=+crt-static" $(CARGO) build --locked --release --target $(TARGET)
STATIC := $(OUT)/$(TARGET)/release
TOOLS := .tools/k8s-$(K8S)
# What `make test-cluster` installs. ARCHIVE=dist/valet.tar tests the result of `make image`.
ARCHIVE ?= $(OUT)/debug/valet.tar

.PHONY: bench bench-scale bench-web bench-packing bench-elastic bench-splits build-bench
.PHONY: units fuzz help demo dev playground test test-cluster test-upgrade test-tenant test-scheduler image lint crds build build-tests tools $(OUT)/debug/valet.tar

help: ## List the targets
	@awk -F':.*## ' '/^[a-z-]+:.*## / { printf "%-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

demo: build tools ## Show valet at work on a real control plane
	@$(OUT)/debug/demo

dev: build tools ## The same, and stay up with the page until Ctrl-C
	@$(OUT)/debug/demo --stay

playground: build tools ## An empty cluster with valet and six nodes, until Ctrl-C
	@$(OUT)/debug/demo --empty

# An end-to-end suite keeps about one core busy, so one runs on each, the longest first. More would starve each other.
SUITES_AT_ONCE ?= $(shell nproc)
LONGEST := eviction pods web splits availability simulate valetctl pools chart
SUITES := $(LONGEST) $(filter-out $(LONGEST),$(sort $(notdir $(wildcard */tests/*))))
TEST := MAKEFLAGS= $(CARGO) test --locked --workspace --no-fail-fast
export RUST_TEST_THREADS ?= 4

test: build-tests tools ## Run the unit, property and end-to-end tests
ifneq ($(K8S),1.34)
	@echo "Leaving out the tests of devices and resizes, named from_1_34_*: Kubernetes $(K8S) lacks what they need"
endif
	@$(MAKE) --no-print-directory --jobs=$(SUITES_AT_ONCE) --keep-going --output-sync $(SUITES:%=suite-%) units

suite-%:
	$(TEST) --test $* -- $(if $(filter-out 1.34,$(K8S)),--skip from_1_34_)

units:
	$(TEST) --lib --bins
	$(TEST) --doc

test-scheduler: build-tests tools ## Hold the model of the scheduler against the real one, on 20,000 drawn pods and 84 losses
	$(CARGO) test --locked --workspace --test scheduler --test simulate -- --ignored --nocapture

test-cluster: build-tests $(ARCHIVE) ## Install the chart on a cluster with containers (root)
	scripts/cluster.sh $(ARCHIVE) $(CARGO) test --frozen --workspace --test cluster -- --ignored --nocapture --skip upgrade::

# The commit of the last release.
RELEASED ?= a500570
OLD := $(abspath $(OUT))/released-$(RELEASED)

test-upgrade: build-tests $(ARCHIVE) $(OLD)/valet.tar ## Upgrade the last release on that cluster while pods are created (root)
	VALET_RELEASED=$(OLD) \
	  scripts/cluster.sh $(ARCHIVE) $(CARGO) test --frozen --workspace --test cluster -- --ignored --nocapture upgrade::

$(OLD)/valet.tar:
	mkdir -p $(OLD)
	git archive $(RELEASED) | tar -x -C $(OLD)
	cd $(OLD) && $(CARGO) build --locked --target-dir target -p valet-controller -p valet-webhook
	scripts/image.sh $@ localhost/valet:released $(addprefix $(OLD)/target/debug/,valet-controller valet-webhook)

test-tenant: build-tests tools ## Flood the webhook, and have one tenant do its worst to both servers (RELEASE=1: as they ship)
ifdef RELEASE
	$(BUILD_STATIC) $(addprefix -p ,valet-controller valet-webhook)
endif
	VALET_PROGRAMS=$(if $(RELEASE),$(STATIC)) \
	  $(CARGO) test --locked --workspace --test availability -- --ignored --nocapture --test-threads 1

image: ## Write the image to dist/valet.tar, as an OCI archive
	$(BUILD_STATIC) $(addprefix -p ,$(PROGRAMS))
	scripts/image.sh dist/valet.tar $(IMAGE) $(addprefix $(STATIC)/,$(PROGRAMS))

lint: ## Check the format, the code, the scripts, the workflows, the chart and the alerts
	@scripts/tools.sh shellcheck actionlint helm helm3 promtool >/dev/null
	$(CARGO) fmt --all --check
	$(TOOLS)/shellcheck scripts/*.sh .ci/run
	$(TOOLS)/actionlint -shellcheck $(TOOLS)/shellcheck .github/workflows/*.yaml
	$(TOOLS)/helm lint --strict --quiet charts/valet
	$(TOOLS)/helm3 lint --strict --quiet charts/valet
	$(TOOLS)/promtool check rules charts/valet/files/alerts.yaml
	$(TOOLS)/promtool test rules tests/tests/chart/alerts.yaml
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings

bench: build-bench ## Time the webhook beside its peers, and the planner (BENCH=--quick, or --help)
	@$(STATIC)/bench webhook $(BENCH)

bench-scale: build-bench ## Measure the controller at 5,000 nodes and 150,000 pods
	@$(STATIC)/bench scale $(BENCH)

bench-web: build-bench ## Measure the page at the same size
	@$(STATIC)/bench web $(BENCH)

bench-packing: build-bench ## Compare PackLeft with the scheduler's own scoring (needs VALET_DATA)
	@$(STATIC)/bench packing $(BENCH)

bench-elastic: build-bench ## Compare how long pods wait on elastic and on fixed pools (needs VALET_DATA)
	@$(STATIC)/bench elastic $(BENCH)

bench-splits: build-bench ## Time the wait at a split's gate, a burst, and a fallback
	@$(STATIC)/bench splits $(BENCH)

FUZZ ?= review
FUZZ_SECONDS ?= 600
# The input of `merge` steers a generator and is never compared with anything, so tracing comparisons only slows it.
TRACING := $(if $(filter merge,$(FUZZ)),level=3,level=4 trace-compares)
COVERAGE := $(addprefix -Cllvm-args=-sanitizer-coverage-,$(TRACING) inline-8bit-counters pc-table)
# Each run of `merge` reaches thousands of edges, and keeping their counts and rarities would take half of the time.
GUIDANCE := $(if $(filter merge,$(FUZZ)),-entropic=0 -use_counters=0,-entropic_scale_per_exec_time=1)

fuzz: ## Fuzz FUZZ=review, quantity or merge for ten minutes (needs a C++ compiler)
	RUSTFLAGS="-Cpasses=sancov-module $(COVERAGE)" \
	  $(CARGO) build --locked --profile fuzz --target $(TARGET) -p valet-fuzz --features libfuzzer
	mkdir -p $(OUT)/corpus/$(FUZZ)
	FUZZ=$(FUZZ) $(OUT)/$(TARGET)/fuzz/valet-fuzz -max_total_time=$(FUZZ_SECONDS) -timeout=10 \
	  $(GUIDANCE) -len_control=20 -artifact_prefix=$(OUT)/ $(OUT)/corpus/$(FUZZ) fuzz/seeds/$(FUZZ)

crds: build ## Write the chart's CRDs from the Rust types
	$(OUT)/debug/valetctl crds >charts/valet/files/crds.yaml

build:
	$(CARGO) build --locked --workspace

# The end-to-end tests run the programs, which `cargo test` alone does not always build.
build-tests:
	$(CARGO) build --locked --workspace --bins --tests

build-bench: tools
	$(BUILD_STATIC) $(addprefix --bin ,valet-controller valet-webhook valet-web bench bench-floor)

tools:
	@scripts/tools.sh etcd kube-apiserver kube-scheduler kube-controller-manager kubectl helm >/dev/null

$(OUT)/debug/valet.tar: build-tests
	scripts/image.sh $@ $(IMAGE) $(addprefix $(OUT)/debug/,$(PROGRAMS))
