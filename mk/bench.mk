.PHONY: bench bench-device

bench: bench-device ## Measure footprint and speed beside their baselines, as root

bench-device: packages ## Measure only the device
	@scripts/install-packages curl strace
	@go test -tags bench -count=1 -timeout 30m -v ./test/bench

bench: bench-fleet
