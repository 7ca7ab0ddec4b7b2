# The tests of effects put a real caching proxy in front of their service.
PACKAGES += nginx
