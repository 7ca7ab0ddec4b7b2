package state_test

import (
	"strings"
	"testing"

	"pawl/internal/device/state"
	"pawl/internal/wire/reason"
	"pawl/test/rig/rigtest"
	"pawl/test/simdisk"
)

func TestTheRepairOfAnyCopyIsLoggedOnce(t *testing.T) {
	faults := map[string]func(*simdisk.Disk, string){
		"damaged": func(disk *simdisk.Disk, path string) { disk.Rot(path, 100) },
		"missing": (*simdisk.Disk).Remove,
	}
	for name := range strings.FieldsSeq("identity.a identity.b campaign.a campaign.b ledger.a ledger.b log.a log.b") {
		for fault, inflict := range faults {
			store, disk := onSimulatedDisk(t)
			rigtest.Must(t, store.CreateLedger(t.Context(), "gw-1", nil))
			inflict(disk, "/state/"+name)
			store = open(disk.Start(), "/state")
			for range 2 {
				rigtest.Must(t, store.WithCampaign(t.Context(), func(*state.CampaignTx) error {
					_, err := store.Ledger(t.Context())
					return err
				}))
			}
			var repairs []string
			for _, entry := range readLog(t, store) {
				if entry.Code == reason.StateRepaired {
					repairs = append(repairs, strings.Repeat("again ", entry.Repeats)+entry.Text)
				}
			}
			if len(repairs) != 1 || !strings.HasPrefix(repairs[0], "/state/"+name+" was "+fault) {
				t.Errorf("with %s %s, the log has %q", name, fault, repairs)
			}
		}
	}
}
