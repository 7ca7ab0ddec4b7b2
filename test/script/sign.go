package script

import (
	"crypto"
	"encoding/base64"
	"os"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"pawl/internal/fleet/authority"
)

func sign(ts *testscript.TestScript, negated bool, args []string) {
	Expect(ts, negated, args, 2)
	kind := []string{"sign", "intent", args[1]}
	if args[1] == "none" {
		kind = []string{"sign", "tombstone"}
	}
	defaults := []string{"--generation", args[0], "--output", args[0] + ".jws"}
	if !slices.Contains(args, "--device") && !slices.Contains(args, "--compatible") {
		defaults = append(defaults, "--all")
	}
	ts.Check(ts.Exec("pawl-fleet", slices.Concat(kind, defaults, args[2:])...))
}

// forge builds the JWS by hand, as an outside program would.
func forge(ts *testscript.TestScript, negated bool, args []string) {
	Expect(ts, negated, args, 4)
	key, err := authority.ReadKey(ts.MkAbs(args[1]))
	ts.Check(err)
	payload := args[3]
	if !strings.HasPrefix(payload, "{") {
		payload = ts.ReadFile(payload)
	}
	encode := base64.RawURLEncoding.EncodeToString
	input := encode([]byte(args[2])) + "." + encode([]byte(os.Expand(payload, ts.Getenv)))
	signature, err := key.Sign(nil, []byte(input), crypto.Hash(0))
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(input+"."+encode(signature)), 0o644))
}
