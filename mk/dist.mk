PACKAGES += git qemu-user systemd man-db

DIST ?= dist
# What the device's program is built for, and what the fleet's and the demo are.
DEVICE_ARCHS ?= amd64 arm64 armv7 riscv64
HOST_ARCHS ?= amd64 arm64
RELEASED = $(DEVICE_ARCHS:%=pawl:%) $(HOST_ARCHS:%=pawl-fleet:%) $(HOST_ARCHS:%=pawl-demo:%)

.PHONY: dist test-dist

# Files get the time of the commit, so that the same commit gives the same bytes.
dist: export SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || date +%s)
dist: ## Build the programs, Debian packages and checksums of a release into dist/
	@mkdir -p '$(DIST)' && cd '$(DIST)' && rm -f pawl*-linux-* pawl*.deb pawl*.licences org.pawl.* SHA256SUMS
	@scripts/version >'$(DIST)/VERSION'
	@install -m 644 -t '$(DIST)' packaging/dbus/org.pawl.Agent1.conf internal/device/agent/bus/org.pawl.Agent1.xml
	@set -e; manuals=$$(mktemp -d); trap 'rm -rf "$$manuals"' EXIT; \
	CGO_ENABLED=0 go run -trimpath ./packaging/manuals "$$manuals" "$$(scripts/version)"; \
	for each in $(RELEASED); do \
		program=$${each%:*} arch=$${each#*:}; \
		echo "$$program $$(scripts/version) for $$arch"; \
		scripts/build $$program '$(DIST)'/$$program-linux-$$arch $$arch; \
		scripts/licences $$program >'$(DIST)'/$$program.licences; \
		scripts/build-deb $$program $$arch '$(DIST)' "$$manuals"; \
	done
	@cd '$(DIST)' && sha256sum pawl* org.pawl.* >SHA256SUMS

test-dist: packages ## Build a release, and test its programs and packages
	@scripts/go-test -tags dist -timeout 30m ./test/dist

ci: test-dist
