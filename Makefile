# Targets of one area are in mk/AREA.mk. Such a file may add to PACKAGES, and give
# ci further prerequisites. A comment after "##" puts a target into the help.

.DEFAULT_GOAL := help
.NOTPARALLEL:

# The Debian packages that the tests need. The race detector needs a C compiler.
PACKAGES := gcc libc6-dev rauc rauc-service dbus squashfs-tools openssl e2fsprogs
# The Debian suites whose RAUC is tested besides this machine's own.
RAUC_SUITES := trixie forky
RAUC_TESTS := $(patsubst %,./%/...,$(wildcard internal/rauc test/rig test/e2e))

.PHONY: help build demo lint test test-rauc packages ci clean

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z][a-z0-9-]*:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build the static programs into bin/
	for program in $(notdir $(wildcard cmd/*)); do scripts/build $$program bin/$$program || exit; done

demo: ## Play the demo
	go run ./cmd/pawl-demo

lint: ## Run gofmt, go vet and golangci-lint
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "gofmt would change: $$unformatted"; exit 1; }
	go vet ./...
	go tool -modfile=tools/go.mod golangci-lint run --allow-parallel-runners

test: packages ## Run the tests; those on real RAUC need root
	@scripts/go-test ./...

test-rauc: packages ## Run the real-RAUC tests on the RAUC of newer Debian suites
	@set -e; for suite in $(RAUC_SUITES); do \
		rauc=$$(scripts/debian-rauc $$suite); \
		echo "$$("$$rauc" --version) from Debian $$suite"; \
		newest=; [ $$suite != $(lastword $(RAUC_SUITES)) ] || newest=true; \
		RAUC=$$rauc NEWEST_RAUC=$$newest scripts/go-test $(RAUC_TESTS); \
	done

packages: ## Install the Debian packages that the tests need
	@scripts/install-packages $(PACKAGES)

ci: lint test test-rauc ## Run all that CI runs

clean: ## Remove what was built
	rm -rf bin dist

-include mk/*.mk
