# The fleet's tests start a PostgreSQL of their own.
PACKAGES += postgresql

.PHONY: bench-fleet

bench-fleet: packages ## Measure the fleet server beside a bare HTTP handler, on both databases
	go test -tags bench ./test/bench -run '^$$' -bench '^BenchmarkFleet' -benchtime 1x -timeout 60m
