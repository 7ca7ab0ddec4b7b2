package state_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pawl/internal/device/state"
	"pawl/internal/platform/durable"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/rig/rigtest"
)

// copyFixture returns a copy of state that an agent wrote under real RAUC, with
// its padding cut off. Every later build must open it, so it is never changed.
func copyFixture(t *testing.T, name string) string {
	dir := t.TempDir()
	rigtest.Must(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", name))))
	return dir
}

func TestFormat1OpensWhole(t *testing.T) {
	type summary struct {
		Device          statement.DeviceID
		Links           int
		Mark            statement.Generation
		Budget, Left    int
		Approved        bool
		States          []protocol.AttemptState
		Version, Target string
		Proven, Logged  int
	}
	dir := copyFixture(t, "format-1")
	store := open(durable.OS{}, dir)
	got := summary{Logged: len(readLog(t, store))}
	rigtest.Must(t, store.WithCampaign(t.Context(), func(tx *state.CampaignTx) error {
		r := tx.Record
		got.Device, got.Links, got.Mark, got.Budget, got.Left = tx.Identity.Device, len(tx.Identity.Chain), r.Mark(), r.Desired.Policy.Budget(), r.AttemptsLeft()
		got.Approved, got.Version, got.Target, got.Proven = r.Desired.Approved, r.Observed.Version, string(r.Active().Before.Primary), len(r.Observed.ConfirmedSlots)
		for _, attempt := range r.Attempts {
			got.States = append(got.States, attempt.State)
		}
		return tx.Commit()
	}))
	want := summary{
		Device: "gw-1", Links: 2, Mark: 7, Budget: 3, Left: 2, Approved: true,
		States:  []protocol.AttemptState{protocol.Failed, protocol.Confirmed, protocol.Dispatched},
		Version: "2.0", Target: "rootfs.1", Proven: 1, Logged: 17,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	// A rewrite would mean that this build reads or writes something differently.
	original, err := os.ReadFile("testdata/format-1/campaign.a")
	rigtest.Must(t, err)
	if now, err := os.ReadFile(filepath.Join(dir, "campaign.a")); err != nil || !bytes.Equal(now, original) {
		t.Errorf("opening rewrote the campaign record (%v):\n%s", err, now)
	}
}

func TestTheFieldsOfANewerPawlSurviveARewrite(t *testing.T) {
	dir := copyFixture(t, "format-1")
	places := map[string][]string{
		"identity": {`"format":1`},
		"campaign": {`"format":1`, `"observed":{`, `"desired":{`, `"campaign":{`, `"state":"confirmed"`, `"health":"confirmed"`, `"finished":true`},
		"log":      {`"format":1`, `"sequence":1,`},
	}
	const addition = `"of_the_future":[1],`
	for name, anchors := range places {
		for _, anchor := range anchors {
			marked := addition + anchor
			if anchor[len(anchor)-1] == '{' {
				marked = anchor + addition
			}
			rewrite(t, durable.OS{}, dir, name, anchor, marked)
		}
	}
	rigtest.Must(t, open(durable.OS{}, dir).WithCampaign(t.Context(), func(tx *state.CampaignTx) error {
		desired, next := tx.Record.Desired, tx.Identity.Chain[0]
		next.Epoch = "third"
		_, err := tx.ApplyHandover(next, "")
		rigtest.Must(t, err)
		tx.Record.Desired = desired
		return tx.Commit(reason.HandedOver.Because("a change to every record").Entry(reason.Noted))
	}))
	for name, anchors := range places {
		content, err := os.ReadFile(filepath.Join(dir, name+".a"))
		rigtest.Must(t, err)
		payload := bytes.SplitN(content, []byte("\n"), 3)[1]
		if kept := bytes.Count(payload, []byte(addition[:len(addition)-1])); kept != len(anchors) {
			t.Errorf("%s keeps %d of %d fields:\n%s", name, kept, len(anchors), payload)
		}
	}
}
