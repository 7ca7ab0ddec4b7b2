package uplink

import (
	"time"

	"pawl/internal/device/campaign"
	"pawl/internal/platform/logline"
	"pawl/internal/wire/reason"
)

// Contact is how a device's link stands, for a person.
type Contact struct {
	// Last is when the fleet last accepted a check-in, by the device's clock. It is zero if none is known.
	Last time.Time `json:"last,omitzero"`
	// Failure is why the latest check-in was not accepted, if it was not.
	Failure *reason.Reason `json:"failure,omitzero"`
}

// linkState is what the check-ins of this process have shown.
type linkState struct {
	link        campaign.Link
	lastContact time.Time
}

// Link is how the check-ins of this process have fared.
func (u *Uplink) Link() campaign.Link { return u.state.Load().link }

// Contact is how the link stands.
func (u *Uplink) Contact() Contact {
	state := u.state.Load()
	return Contact{Last: state.lastContact, Failure: state.link.Failure}
}

// noteResult takes how a check-in ended, and tells of a lasting fault once.
func (u *Uplink) noteResult(err error) {
	now, clockErr := u.options.Clock.Now()
	if clockErr != nil {
		return
	}
	var failure *reason.Reason
	if err != nil {
		failure = reason.Of(err)
	}
	before := u.update(func(state *linkState) {
		if state.link = state.link.After(failure, now); failure == nil {
			state.lastContact = now.Wall.UTC().Truncate(time.Second)
		}
	})
	switch {
	case before.At.Boot != "" && reason.Equal(before.Failure, failure):
		return
	case !u.options.LogChanges:
	case failure != nil:
		logline.Warn(failure.Text, "code", failure.Code, "next", failure.Next)
	case before.Failure != nil:
		logline.Info("the fleet is answering again")
	}
	if u.options.OnChange != nil {
		u.options.OnChange(u.Contact())
	}
}

// noteLedgerBehind takes the fleet's word on the ledger.
func (u *Uplink) noteLedgerBehind(behind bool) {
	before := u.update(func(state *linkState) { state.link.LedgerBehind = behind })
	if before.LedgerBehind != behind && u.options.OnChange != nil {
		u.options.OnChange(u.Contact())
	}
}

func (u *Uplink) update(change func(*linkState)) (before campaign.Link) {
	for {
		last := u.state.Load()
		next := *last
		if change(&next); u.state.CompareAndSwap(last, &next) {
			return last.link
		}
	}
}
