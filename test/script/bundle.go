package script

import (
	"os"

	"github.com/rogpeppe/go-internal/testscript"

	"pawl/internal/rauc/simulated"
)

// simulateBundle writes a file that a fleet takes for a bundle.
func simulateBundle(ts *testscript.TestScript, negated bool, args []string) {
	Expect(ts, negated, args, 3)
	content, err := simulated.Bundle{Compatible: args[1], Version: args[2]}.File()
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), content, 0o644))
}
