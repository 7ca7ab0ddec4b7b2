SEED ?= 1
RUNS ?= 3000
SIM_FLAGS ?=

.PHONY: sim sim-planted

sim: ## Simulate RUNS runs from SEED on one core; RUNS=1 tells the run's story
	@go test ./test/sim -count=1 -cpu=1 -timeout=0 -v -run '^TestSeeds$$' -seed=$(SEED) -runs=$(RUNS) $(SIM_FLAGS)

sim-planted: ## Plant bugs in a copy of the source, and show what catches each
	@go test ./test/sim/planted -count=1 -v

ci: sim
