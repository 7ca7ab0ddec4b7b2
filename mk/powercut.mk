# The cuts at random moments; about 200 at chosen ones come on top.
CUTS ?= 300
CUT_SEED ?= 1
# A process cuts one disk at a time, so these tests get a second one. They take about half of the time.
CUT_APART := Hold|Withdrawal|FallBack

.PHONY: test-powercut

test-powercut: packages ## Cut the power under the real program, as root (CUTS=n CUT_SEED=n)
	@printf '%s\n' '-run=$(CUT_APART) ./test/powercut' '-skip=$(CUT_APART) ./test/powercut/...' | \
		CUTS=$(CUTS) CUT_SEED=$(CUT_SEED) xargs -P 2 -L 1 scripts/go-test -tags powercut -timeout 0

ci: test-powercut
