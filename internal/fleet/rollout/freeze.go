package rollout

import (
	"fmt"
	"slices"
	"time"

	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Freeze is why and since when a server issues nothing.
type Freeze struct {
	Since time.Time `json:"since"`
	reason.Reason
	// Device brought the proof. It is empty after a restore or a rebuild by command.
	Device statement.DeviceID `json:"device,omitempty"`
}

// CheckNotFrozen refuses whatever would issue a statement during a freeze.
func (a *AuthorityState) CheckNotFrozen() error {
	if a.Freeze == nil {
		return nil
	}
	return reason.FleetFrozen.Because("the fleet is frozen since %s: %s", a.Freeze.Since.Format(time.RFC3339), a.Freeze.Text)
}

// RequiresFreeze reports whether a finding changes the fleet: it proves a restore that no
// handover has answered, or one more lost epoch.
func (f *FleetState) RequiresFreeze(finding Finding) bool {
	if finding.Epoch != nil {
		return true
	}
	return finding.Ahead != nil && f.Freeze == nil && f.EpochStatus(f.Domain(finding.Ahead.Epoch)) != EpochRetired
}

// FrozenByProof returns the fleet after a finding that RequiresFreeze.
func (f *FleetState) FrozenByProof(finding Finding, device statement.DeviceID, now time.Time) AuthorityState {
	fleet := f.Frozen(Freeze{Since: now, Device: device, Reason: *reason.RestoreProven.Because(
		"device %s holds %s, which the authority signed and the database does not know", device, finding.Ahead.Words())})
	if finding.Epoch != nil {
		fleet.Proven = append(slices.Clone(fleet.Proven), *finding.Epoch)
	}
	return fleet
}

// Words describes the statement to an operator.
func (e Evidence) Words() string {
	switch {
	case e.Kind == statement.KindHandover:
		return fmt.Sprintf("the handover to epoch %s", e.Epoch)
	case e.Bundle != "":
		return fmt.Sprintf("the order to install generation %d of epoch %s", e.Generation, e.Epoch)
	}
	return fmt.Sprintf("the %s for generation %d of epoch %s", StatementWords(e.Kind), e.Generation, e.Epoch)
}

// Frozen returns the fleet in a freeze. An earlier freeze keeps its reason.
func (f *FleetState) Frozen(freeze Freeze) AuthorityState {
	fleet := f.AuthorityState
	if fleet.Freeze == nil {
		fleet.Freeze, fleet.LastAtFreeze, fleet.Assumptions = &freeze, f.LastCampaign(), f.Assumptions.suspended()
	}
	return fleet
}

// PausedByFreeze returns paused clones of the campaigns and recalls that have not ended. They
// are paused, not just silenced: after the handover, each is an operator's decision again.
func (f *FleetState) PausedByFreeze(tallies map[ID]Tallies) (paused []*Campaign) {
	for _, c := range f.Campaigns {
		if c = c.Clone(); c.Pause("paused, because the database went back in time", tallies[c.ID]) == nil {
			paused = append(paused, c)
		}
	}
	return paused
}
