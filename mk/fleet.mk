# The fleet's tests start a PostgreSQL of their own.
PACKAGES += postgresql
# promtool runs the alert rules.
PACKAGES += prometheus
