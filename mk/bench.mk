.PHONY: bench bench-device bench-fleet

BENCH = go test -tags bench -count=1 -timeout 1h -v ./test/bench

bench: bench-device bench-fleet ## Measure footprint and speed beside their baselines, as root

bench-device: packages ## Measure only the device
	@scripts/install-packages curl strace
	@$(BENCH) -skip '^TestFleet'

bench-fleet: packages ## Measure only the fleet server, on both databases
	@$(BENCH) -run '^TestFleet'
