# The tests of effects put a real caching proxy in front of their service.
PACKAGES += nginx
# Those of windows give the device a zone file.
PACKAGES += tzdata
