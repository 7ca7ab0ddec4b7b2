.PHONY: bench bench-device bench-data bench-fleet bench-large

BENCH = go test -tags bench -count=1 -timeout 1h -v ./test/bench

bench: bench-device bench-data bench-fleet ## Measure footprint and speed beside their baselines, as root

bench-device: packages ## Measure only the device
	@scripts/install-packages curl strace
	@$(BENCH) -skip 'Fleet'

bench-data: packages ## Measure only the bytes that an idle device sends and receives
	@scripts/install-packages iproute2
	@$(BENCH)/data -parallel 16

bench-fleet: packages ## Measure only the fleet server, on both databases
	@$(BENCH) -run '^TestFleet'

bench-large: packages ## Measure the long jobs on a fleet of a million stored devices
	@$(BENCH) -run '^TestLargeFleet'
