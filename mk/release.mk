# test/release builds the first release from git history.
PACKAGES += git
