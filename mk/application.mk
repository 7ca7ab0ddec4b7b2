# busctl and gdbus, with which the tests use the agent's D-Bus interface.
PACKAGES += systemd libglib2.0-bin
