PACKAGES += git qemu-user systemd man-db

DIST ?= dist
# What the device's program is built for, and what the fleet's and the demo are.
DEVICE_ARCHS ?= amd64 arm64 armv7 riscv64
HOST_ARCHS ?= amd64 arm64
RELEASED = $(DEVICE_ARCHS:%=pawl:%) $(HOST_ARCHS:%=pawl-fleet:%) $(HOST_ARCHS:%=pawl-demo:%)
MATERIALS = go run ./packaging/materials

.PHONY: dist test-dist

# Files get the time of the commit, so that the same commit gives the same bytes.
dist image: export SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || date +%s)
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
		$(MATERIALS) '$(DIST)'/$$program-linux-$$arch "$$(scripts/version)" >'$(DIST)'/$$program.licences; \
		scripts/build-deb $$program $$arch '$(DIST)' "$$manuals"; \
	done
	@$(if $(HOST_ARCHS),$(call pack-image,'$(DIST)'))
	@cd '$(DIST)' && sha256sum pawl* org.pawl.* >SHA256SUMS

test-dist: packages ## Build a release, and test its programs, packages and image
	@scripts/go-test -tags dist -timeout 30m ./test/dist ./test/image

ci: test-dist
