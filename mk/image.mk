# The tests unpack the image with skopeo and umoci, and run it with runc.
PACKAGES += skopeo umoci runc

IMAGE = $(DIST)/pawl-fleet-linux-oci.tar
# Its argument is the directory with the programs.
pack-image = go run ./packaging/image '$(IMAGE)' "$$(scripts/version)" $(1) $(HOST_ARCHS)

.PHONY: image test-image

# The programs are built elsewhere, so that those of a release in DIST stay as they are.
image: ## Build the server's OCI image into dist/, with no container engine
	$(if $(HOST_ARCHS),,$(error HOST_ARCHS is empty: name a machine, as in HOST_ARCHS=arm64))
	@set -e; version=$$(scripts/version); programs=$$(mktemp -d); trap 'rm -rf "$$programs"' EXIT; \
	for arch in $(HOST_ARCHS); do \
		echo "pawl-fleet $$version for $$arch"; \
		scripts/build pawl-fleet "$$programs/pawl-fleet-linux-$$arch" $$arch; \
		$(MATERIALS) "$$programs/pawl-fleet-linux-$$arch" "$$version" >"$$programs/pawl-fleet.licences"; \
	done; \
	mkdir -p '$(DIST)'; \
	$(call pack-image,"$$programs")
	@echo '$(IMAGE)'

# CI tests only this machine's, in test-dist: the server takes minutes to build for another.
test-image: packages ## Run a campaign from the image of each machine, the foreign ones under qemu-user
	@scripts/install-packages qemu-user-static
	@scripts/go-test -tags dist ./test/image -args -archs='$(HOST_ARCHS)'
