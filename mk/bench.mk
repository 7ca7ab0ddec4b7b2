.PHONY: bench bench-device bench-fleet bench-large

BENCH = go test -tags bench -count=1 -timeout 1h -v ./test/bench

bench: bench-device bench-fleet ## Measure footprint and speed beside their baselines, as root

bench-device: packages ## Measure only the device
	@scripts/install-packages curl strace
	@$(BENCH) -skip 'Fleet'

bench-fleet: packages ## Measure only the fleet server, on both databases
	@$(BENCH) -run '^TestFleet'

bench-large: packages ## Measure the long jobs on a fleet of a million stored devices
	@$(BENCH) -run '^TestLargeFleet'
