# CI's share. Every pair of events must meet in it, and it must find nine in ten of the planted bugs.
SHARE := 20000

SEED ?= 1
RUNS ?= $(SHARE)
export SCENARIO ?=
SIM_FLAGS ?=

SIMULATE = go build -o bin/simulate ./test/sim/simulate && exec bin/simulate

.PHONY: sim soak sim-planted

sim: ## Simulate RUNS runs from SEED, or the file SCENARIO; RUNS=1 tells the run's story
	@$(SIMULATE) -seed=$(SEED) -runs=$(RUNS) -scenario="$$SCENARIO" -pairs=$$([ $(RUNS) -ge $(SHARE) ] && echo true || echo false) $(SIM_FLAGS)

soak: ## Simulate fresh seeds until it is stopped, and print what replays each failure
	@$(SIMULATE) -failures=0 $(if $(filter-out file,$(origin SEED)),-seed=$(SEED)) $(if $(filter-out file,$(origin RUNS)),-runs=$(RUNS)) $(SIM_FLAGS)

sim-planted: ## Plant bugs in a copy of the source, and show how many runs find each
	@go test -C test/sim/planted -tags planted -count=1 -timeout=0 -seed=$(SEED) -runs=$(RUNS) $(SIM_FLAGS)

ci: sim sim-planted
