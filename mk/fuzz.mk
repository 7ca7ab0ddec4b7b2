FUZZTIME ?= 10m
# A pattern for "DIRECTORY TARGET", such as FuzzSelector or devicelist.
FUZZ ?= .

.PHONY: fuzz

fuzz: ## Fuzz each parser for FUZZTIME, or those that match FUZZ=name
	@targets=$$(grep -rHo --include='*_test.go' '^func Fuzz[[:alnum:]_]*' internal test | sed 's|/[^/]*:func | |' | sort | grep -E -e '$(FUZZ)') || \
		{ echo "no fuzz target matches $(FUZZ)"; exit 1; }; \
	failed=; set -- $$targets; \
	while [ $$# -gt 0 ]; do \
		echo "$$1 $$2"; \
		go test ./$$1 -run '^$$' -fuzz "^$$2\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 200x || failed="$$failed $$1:$$2"; \
		shift 2; \
	done; \
	[ -z "$$failed" ] || { echo "failed:$$failed"; exit 1; }
