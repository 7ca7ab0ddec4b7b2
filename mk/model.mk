# spin turns the model into a C program that searches it.
PACKAGES += spin
WALKS ?= 1000
WALK_SEED ?= 1

.PHONY: model model-small

MODEL = go test -tags model -count=1 -timeout 1h ./test/model

model: packages ## Search the protocol's model in full, and replay WALKS of its paths from WALK_SEED
	@$(MODEL) -v -full -walks=$(WALKS) -seed=$(WALK_SEED)

model-small: packages ## The same within small bounds
	@$(MODEL)

ci: model-small
