package fleettest

import (
	"testing"

	"pawl/internal/fleet/authority"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

func TestAPuppetFailsOnWhatADeviceRefuses(t *testing.T) {
	signer, stranger := authority.New("acme", authority.NewKey(), authority.NewKey()), authority.NewKey()
	tombstone := func(generation statement.Generation) statement.Intent {
		return statement.Intent{Domain: signer.Trust.Domain, Generation: generation, Scope: statement.Scope{All: true}, Action: statement.None}
	}
	rival := tombstone(5)
	rival.Scope = statement.Scope{Devices: []statement.DeviceID{"gw-1"}}
	for name, c := range map[string]struct {
		next *statement.Signed
		want reason.Code
	}{
		"a higher generation":  {Get(statement.Sign(tombstone(6), signer.Signing))(t), Accepted},
		"the same intent":      {Get(statement.Sign(tombstone(5), signer.Signing))(t), Accepted},
		"a falling generation": {Get(statement.Sign(tombstone(4), signer.Signing))(t), reason.BelowMark},
		"other bytes":          {Get(statement.Sign(rival, signer.Signing))(t), reason.GenerationConflict},
		"another key":          {Get(statement.Sign(tombstone(6), stranger))(t), reason.BadSignature},
	} {
		p := new(Fleet).newPuppet("gw-1", nil, signer.Trust)
		if err := p.take(protocol.Delivery{Statement: Get(statement.Sign(tombstone(5), signer.Signing))(t).Compact}); err != nil {
			t.Fatal(err)
		}
		if got := Refusal(0, p.take(protocol.Delivery{Statement: c.next.Compact})); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
