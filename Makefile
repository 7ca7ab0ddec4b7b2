# Targets of one area are in mk/AREA.mk. Such a file may add to PACKAGES, and give
# ci further prerequisites. A comment after "##" puts a target into the help.

.DEFAULT_GOAL := help

# Lint, tests and programs are compiled alike, so that they share the build cache.
# Nothing here reads debug information, which takes an eighth of the compiler's time.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath -gcflags=all=-dwarf=false
# The Go tools take a fifth less time if they may use more memory.
TOOL := GOGC=400 go

# The Debian packages that the tests need. The race detector needs a C compiler.
PACKAGES := gcc libc6-dev rauc rauc-service dbus squashfs-tools openssl e2fsprogs
# The Debian suites whose RAUC is tested besides this machine's own.
RAUC_SUITES := trixie forky
# Each of them must behave as Pawl expects, and run the hook.
RAUC_CONTRACT_TESTS := ./internal/rauc ./internal/rauc/bundle ./internal/rauc/bundlefile ./test/rig ./test/e2e/effects ./test/e2e/streams
# The newest also gets the other tests that meet RAUC. Of the fleet's scenarios only some do, and the database makes no difference to it.
RAUC_TESTS := $(filter-out %/fleet %/hawkbit $(RAUC_CONTRACT_TESTS),$(wildcard ./test/e2e/*))
RAUC_SCENARIOS = $(shell cd test/e2e/fleet/testdata && grep -l '^real-rauc' *.txtar | sed 's/\.txtar$$//' | paste -sd '|')
# The race detector has nothing to find in these. They run one goroutine at a time, or run Pawl only as programs.
PLAIN_TESTS := $(addprefix pawl/,internal/demo internal/device/campaign internal/device/effect internal/fleet/rollout \
	test/commands test/deployment test/e2e/campaigns test/e2e/effects test/e2e/hawkbit test/e2e/storage test/imports test/manual \
	test/release test/sim test/sim/simulate)

.PHONY: help build demo compile lint test test-race test-plain test-rauc $(RAUC_SUITES:%=test-rauc-%) packages ci clean

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z][a-z0-9-]*:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build the static programs into bin/
	for program in $(notdir $(wildcard cmd/*)); do scripts/build $$program bin/$$program || exit; done

demo: ## Play the demo
	go run ./cmd/pawl-demo

# Stages that run side by side would each compile what they share.
compile:
	@$(TOOL) build ./...

lint: ## Run gofmt and golangci-lint, which includes go vet
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "gofmt would change: $$unformatted"; exit 1; }
	$(TOOL) tool -modfile=tools/go.mod golangci-lint run --allow-parallel-runners

test: test-race test-plain ## Run the tests; those on real RAUC need root

# SQLite is translated C, which the detector would slow down for nothing. A package that uses generics must
# not be left out: the linker may take its copy of one for all, and the detector then misses a lock.
test-race: packages
	@scripts/go-test -race '-gcflags=modernc.org/sqlite/lib=-dwarf=false -race=false' $(filter-out $(PLAIN_TESTS),$(shell go list -e ./...))

test-plain: packages
	@scripts/go-test $(PLAIN_TESTS)

test-rauc: $(RAUC_SUITES:%=test-rauc-%) ## Run the real-RAUC tests on the RAUC of newer Debian suites

$(RAUC_SUITES:%=test-rauc-%): test-rauc-%: packages
	@set -e; RAUC=$$(scripts/debian-rauc $*); \
	echo "$$("$$RAUC" --version) from Debian $*"; \
	export RAUC NEWEST_RAUC=$(filter $*,$(lastword $(RAUC_SUITES))); \
	scripts/go-test $(RAUC_CONTRACT_TESTS); \
	[ -n "$$NEWEST_RAUC" ] || exit 0; \
	scripts/go-test $(RAUC_TESTS); \
	scripts/go-test -run '^TestOnSQLite$$/^($(RAUC_SCENARIOS))$$' ./test/e2e/fleet; \
	scripts/go-test -run '^TestRealClients$$/^(stream|move)$$' ./test/e2e/hawkbit

packages: ## Install the Debian packages that the tests need
	@scripts/install-packages $(PACKAGES)

ci: test lint test-rauc ## Run all that CI runs

clean: ## Remove what was built
	rm -rf bin dist

-include mk/*.mk
