# The cuts at random moments; about 200 at chosen ones come on top.
CUTS ?= 300
CUT_SEED ?= 1

.PHONY: test-powercut

test-powercut: packages ## Cut the power under the real program, as root (CUTS=n CUT_SEED=n)
	@CUTS=$(CUTS) CUT_SEED=$(CUT_SEED) scripts/go-test -tags powercut -count=1 -timeout 0 ./test/powercut/...

ci: test-powercut
