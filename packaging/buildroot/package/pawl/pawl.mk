################################################################################
#
# pawl
#
################################################################################

PAWL_DIST = $(abspath $(call qstrip,$(BR2_PACKAGE_PAWL_DIST)))
PAWL_PACKAGING = $(BR2_EXTERNAL_PAWL_PATH)/..
PAWL_SUMS = $(wildcard $(PAWL_DIST)/SHA256SUMS)

# Two builds of a changed checkout have one version. Their checksums keep
# Buildroot from taking the one that it has copied or built for the other.
PAWL_BUILD_ID = $(shell sha256sum $(PAWL_SUMS) | cut -c 1-8)
PAWL_VERSION = $(if $(PAWL_SUMS),$(shell cat $(PAWL_DIST)/VERSION)-$(PAWL_BUILD_ID),none)
PAWL_DL_SUBDIR = pawl-$(PAWL_VERSION)
PAWL_SITE = file://$(PAWL_DIST)
PAWL_SOURCE = pawl-linux-$(call qstrip,$(BR2_PACKAGE_PAWL_ARCH))
PAWL_EXTRA_DOWNLOADS = $(PAWL_SOURCE).cdx.json pawl.licences org.pawl.Agent1.conf org.pawl.Agent1.xml
PAWL_FILES = $(PAWL_SOURCE) $(PAWL_EXTRA_DOWNLOADS)
# Pawl's own licence, and those of the Go modules in it.
PAWL_LICENSE = Apache-2.0, BSD-2-Clause, BSD-3-Clause, MIT
PAWL_LICENSE_FILES = pawl.licences
PAWL_ADD_TOOLCHAIN_DEPENDENCY = NO

# This stands in for a hash file, which could not know the release. It also
# keeps Buildroot from asking its mirrors for a file that is missing.
define PAWL_CHECK_RELEASE
	$(Q)for file in $(PAWL_FILES); do \
		(cd $(PAWL_DIST) && grep "  $$file$$" SHA256SUMS | sha256sum --check --quiet) && continue; \
		echo "$(PAWL_DIST)/$$file is missing or damaged:" \
			"run \"make dist\" in Pawl's checkout, or set BR2_PACKAGE_PAWL_DIST" >&2; \
		exit 1; \
	done
endef
PAWL_PRE_DOWNLOAD_HOOKS += PAWL_CHECK_RELEASE

define PAWL_EXTRACT_CMDS
	cp $(addprefix $(PAWL_DL_DIR)/,$(PAWL_FILES)) $(@D)
endef

define PAWL_INSTALL_TARGET_CMDS
	$(INSTALL) -D -m 0755 $(@D)/$(PAWL_SOURCE) $(TARGET_DIR)/usr/bin/pawl
	$(INSTALL) -D -m 0755 -t $(TARGET_DIR)/usr/libexec/pawl $(PAWL_PACKAGING)/handlers/*
	$(INSTALL) -d -m 0755 $(TARGET_DIR)/etc/pawl
	$(INSTALL) -D -m 0644 -t $(TARGET_DIR)/usr/share/dbus-1/system.d $(@D)/org.pawl.Agent1.conf
	$(INSTALL) -D -m 0644 -t $(TARGET_DIR)/usr/share/dbus-1/interfaces $(@D)/org.pawl.Agent1.xml
endef

# The product's application joins this group to reach the agent over D-Bus.
define PAWL_USERS
	- - pawl -1 * - - - Clients of Pawl's agent
endef

define PAWL_INSTALL_INIT_SYSV
	$(INSTALL) -D -m 0755 $(PAWL_PACKAGING)/sysvinit/pawl.init $(TARGET_DIR)/etc/init.d/S99pawl
endef

define PAWL_INSTALL_INIT_SYSTEMD
	$(INSTALL) -D -m 0644 -t $(TARGET_DIR)/usr/lib/systemd/system $(PAWL_PACKAGING)/systemd/pawl.service
	$(INSTALL) -D -m 0644 $(PAWL_PACKAGING)/systemd/rauc-mark-good.conf \
		$(TARGET_DIR)/usr/lib/systemd/system/rauc-mark-good.service.d/pawl.conf
endef

define PAWL_LINUX_CONFIG_FIXUPS
	$(call KCONFIG_ENABLE_OPT,CONFIG_FILE_LOCKING)
	$(call KCONFIG_ENABLE_OPT,CONFIG_INOTIFY_USER)
endef

$(eval $(generic-package))
