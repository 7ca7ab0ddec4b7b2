# The manual's move from hawkBit exports its devices with these.
PACKAGES += curl jq

.PHONY: hawkbit-clients

# If Debian's archive is out of reach, their tests report themselves left out.
hawkbit-clients: packages ## Fetch Debian's rauc-hawkbit-updater and SWUpdate for the tests
	-@scripts/debian-programs forky rauc-hawkbit-updater swupdate >/dev/null

test-plain test-rauc-$(lastword $(RAUC_SUITES)): hawkbit-clients
