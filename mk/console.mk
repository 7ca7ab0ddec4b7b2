# The console is tested in a real browser.
PACKAGES += chromium
