# The tests of streams install a bundle that casync has cut into chunks.
PACKAGES += casync
