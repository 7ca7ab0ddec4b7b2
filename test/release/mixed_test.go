package release_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	devicepkg "pawl/internal/device"
	"pawl/internal/device/state"
	"pawl/internal/platform/clock/sysclock"
	"pawl/internal/platform/durable"
	"pawl/internal/wire/reason"
	"pawl/test/ledgertest"
)

// TestOldAndNewTogether has these commands besides those of playScenarios. The server is always today's.
//
//	serve            start a new fleet with the keys of authority acme
//	serve-recorded   serve a copy of the recorded fleet, and put its root.pem here
//	age-ledger E N   fill the ledger up to N records, with old releases of effect E
//	fleet-hold       save a hold, as today's agent does when its fleet is paused
func TestOldAndNewTogether(t *testing.T) {
	t.Parallel()
	builds := map[string]programs{"release": released(t), "today": today(t)}
	playScenarios(t, "testdata/mixed/*.txtar", builds, map[string]step{
		"serve": {0, (*bench).serveNew}, "serve-recorded": {0, (*bench).serveRecorded}, "age-ledger": {2, (*bench).ageLedger},
		"fleet-hold": {0, (*bench).saveFleetHold},
	})
}

func (b *bench) ageLedger(args []string) {
	records, err := strconv.Atoi(args[1])
	b.ts.Check(err)
	ledgertest.Age(b.t, b.ts.MkAbs("state"), args[0], records)
}

func (b *bench) saveFleetHold([]string) {
	clock := sysclock.Clock{BootIDFile: b.ts.MkAbs("board/boot_id")}
	d := devicepkg.Device{Clock: clock, Store: state.Open(state.Options{Dir: b.ts.MkAbs("state"), FS: durable.OS{}, Clock: clock, Random: rand.Reader})}
	b.ts.Check(d.SetHold(b.t.Context(), reason.CampaignPaused.Because("campaign two is paused")))
}

func (b *bench) serveNew([]string) { b.serve("", "--authority", b.ts.MkAbs("acme")) }

func (b *bench) serveRecorded([]string) {
	b.ts.Check(os.CopyFS(b.ts.MkAbs("fleet"), os.DirFS(liveDir)))
	b.ts.Check(os.WriteFile(b.ts.MkAbs(filepath.Base(rootKeyFile)), readFile(b.t, rootKeyFile), 0o600))
	b.serve(readClients(b.t).Tokens["admin"])
}

func (b *bench) serve(token string, flags ...string) {
	s := &server{t: b.t, programs: b.builds["today"], data: b.ts.MkAbs("fleet"), token: token}
	s.start(flags...)
	b.ts.Defer(s.stop) // The scenario's directory goes before the test's own clean-up.
	b.ts.Setenv("PAWL_FLEET_URL", s.url)
	b.ts.Setenv("PAWL_FLEET_TOKEN", s.token)
}
