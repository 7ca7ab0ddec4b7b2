// Package fleettest gives a test a real fleet server, on SQLite or on a
// PostgreSQL of its own, and SIMULATED devices that say whatever it wants.
package fleettest

import (
	"cmp"
	"crypto"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/authority"
	"pawl/internal/fleet/datadir"
	"pawl/internal/fleet/server"
	"pawl/internal/fleet/service"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/rig/rigtest"
)

// Compatible is that of every puppet and bundle.
const Compatible = "gateway"

// skipsListen makes the time that a test skips one in which the server took reports.
const skipsListen = 1000 * time.Hour

// Admin is the operator of a fleet's first token.
var Admin = fleet.Operator{Name: "admin", Role: fleet.Admin}

// Fleet is a server on loopback. Its methods end the test if they fail.
type Fleet struct {
	*service.Service
	URL     string
	Options server.Options
	Secrets
	// Stop shuts the server down before the test's end.
	Stop func()

	t     testing.TB
	ahead *atomic.Int64
}

// Secrets are what a fleet's first start made. A replica has none.
type Secrets struct {
	AdminToken, EnrolmentToken string
	Root                       crypto.Signer
}

// Start serves a new fleet.
func Start(t testing.TB, database string) *Fleet {
	t.Helper()
	return StartWith(t, server.Options{Options: datadir.Options{Database: database}})
}

// StartWith serves the fleet that the options name, or a new one.
func StartWith(t testing.TB, options server.Options) *Fleet {
	t.Helper()
	f := &Fleet{t: t, ahead: new(atomic.Int64)}
	options.Listen, options.Name, options.Data = "127.0.0.1:0", "acme", cmp.Or(options.Data, t.TempDir())
	options.Service.Tick = cmp.Or(options.Service.Tick, 50*time.Millisecond)
	options.Service.OutageAfter = cmp.Or(options.Service.OutageAfter, skipsListen)
	options.Service.Now = func() time.Time { return time.Now().Add(time.Duration(f.ahead.Load())) }
	running, err := server.Start(t.Context(), options)
	rigtest.Must(t, err)
	f.Service, f.URL, f.Options = running.Service, running.URL.String(), options
	f.Stop = sync.OnceFunc(func() { rigtest.Must(t, running.Close()) })
	t.Cleanup(f.Stop)
	if founded := running.Bootstrapped; founded != nil {
		f.AdminToken, f.EnrolmentToken = founded.AdminToken, f.Token("factory", fleet.Enrol)
		if founded.RootKeyFile != "" {
			f.Root = Get(authority.ReadKey(founded.RootKeyFile))(t)
		}
	}
	return f
}

// Get takes a call's results, and ends the test on its error.
func Get[Value any](value Value, err error) func(testing.TB) Value {
	return func(t testing.TB) Value {
		t.Helper()
		rigtest.Must(t, err)
		return value
	}
}

// Accepted is the Refusal of a call that succeeded.
const Accepted reason.Code = "no refusal"

// Refusal returns the code of a call's error.
func Refusal[Value any](_ Value, err error) reason.Code {
	if err == nil {
		return Accepted
	}
	return reason.Of(err).Code
}

// Skip sets the server's clock forward.
func (f *Fleet) Skip(d time.Duration) { f.ahead.Add(int64(d)) }

// Token makes a token, and returns its secret.
func (f *Fleet) Token(name string, role fleet.Role) string {
	f.t.Helper()
	return Get(f.Tokens.Create(f.t.Context(), Admin, fleet.TokenRequest{Name: name, Role: role}))(f.t).Secret
}

// Launch starts campaign "release-VERSION", by default for all devices in one wave.
func (f *Fleet) Launch(version string, spec fleet.Spec) fleet.Campaign {
	f.t.Helper()
	spec.Name, spec.Bundle, spec.Selector = cmp.Or(spec.Name, "release-"+version), f.Upload(version), cmp.Or(spec.Selector, "all")
	if spec.Waves == nil {
		spec.Waves = []int{100}
	}
	return Get(f.Campaigns.Create(f.t.Context(), Admin, spec))(f.t)
}

// Show returns a campaign.
func (f *Fleet) Show(name string) fleet.Campaign {
	f.t.Helper()
	return Get(f.Campaigns.Get(f.t.Context(), Admin, name))(f.t)
}

// SignHandovers does what pawl-fleet handover sign does.
func SignHandovers(t testing.TB, draft fleet.Draft, root crypto.Signer) (signed fleet.SignedHandovers) {
	t.Helper()
	to := Get(statement.ParseTrust("the draft", []byte(draft.To)))(t)
	for _, from := range draft.From {
		handover := statement.Handover{From: from, To: to, Scope: statement.Scope{All: true}}
		signed.Statements = append(signed.Statements, Get(statement.Sign(handover, root))(t).Compact)
	}
	return signed
}

// HandOver moves the fleet to a new epoch.
func (f *Fleet) HandOver() {
	f.t.Helper()
	draft := Get(f.Authority.DraftHandover(f.t.Context(), Admin, fleet.DraftRequest{}))(f.t)
	Get(f.Authority.CompleteHandover(f.t.Context(), Admin, SignHandovers(f.t, draft, f.Root)))(f.t)
}

// Settle works off the sweeps that a change has left for later.
func (f *Fleet) Settle() {
	f.t.Helper()
	const sweepsAreDue = 5 * time.Second
	f.Skip(sweepsAreDue)
	rigtest.Must(f.t, f.Sweep(f.t.Context()))
	f.Skip(-sweepsAreDue)
}
