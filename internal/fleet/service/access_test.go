package service_test

import (
	"bytes"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/datadir"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

func codeOf(err error) reason.Code { return fleettest.Refusal(0, err) }

func TestOneDeviceCannotSpeakForAnother(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f := fleettest.Start(t, database)
		victim, thief := f.Puppet("gw-1", nil), f.Puppet("gw-2", nil)
		thief.Status.Device = "gw-1"
		same(t, "a report for another", codeOf(thief.TrySync()), reason.Forbidden)
		thief.Device = "gw-1"
		same(t, "another's id with its own secret", codeOf(thief.TrySync()), reason.NotEnrolled)
		same(t, "enrolling again", codeOf(thief.Enrol(f.EnrolmentToken)), reason.EnrolmentPending)
		same(t, "the claimant", codeOf(thief.TrySync()), reason.NotEnrolled)
		victim.Sync()

		get(f.Queue.Admit(t.Context(), admin, "gw-1", fleet.Claim{Fingerprint: protocol.Fingerprint(thief.Hash())}))(t)
		thief.Sync()
		same(t, "the replaced credential", codeOf(victim.TrySync()), reason.NotEnrolled)
	})
}

func TestAPassOpensOneBundleAndNothingElse(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "")
	p, bundle, other := f.Puppet("gw-1", nil), f.Upload("2.0"), f.Upload("3.0")
	pass := protocol.Credential{Device: p.Device, Secret: protocol.Pass(p.Hash(), bundle)}
	rigtest.Must(t, get(f.Links.Bundle(t.Context(), pass, bundle))(t).Close())
	same(t, "another bundle", fleettest.Refusal(f.Links.Bundle(t.Context(), pass, other)), reason.NotEnrolled)
	same(t, "a check-in", fleettest.Refusal(f.Links.Open(t.Context(), pass)), reason.NotEnrolled)
	get(f.Devices.Revoke(t.Context(), admin, p.Device, fleet.RevokeRequest{}))(t)
	same(t, "after a revocation", fleettest.Refusal(f.Links.Bundle(t.Context(), pass, bundle)), reason.DeviceRevoked)
}

func TestARevokedDeviceStaysOut(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f := fleettest.Start(t, database)
		p := f.Puppet("gw-1", nil)
		answered := poll(t, p)
		get(f.Devices.Revoke(t.Context(), admin, "gw-1", fleet.RevokeRequest{}))(t)
		f.Launch("2.0", fleet.Spec{})
		same(t, "its waiting poll", <-answered, nil)
		same(t, "a check-in", codeOf(p.TrySync()), reason.DeviceRevoked)
		same(t, "an enrolment", codeOf(p.Enrol(f.EnrolmentToken)), reason.DeviceRevoked)
		p.Secret = strings.Repeat("0", 64)
		same(t, "an enrolment with a new secret", codeOf(p.Enrol(f.EnrolmentToken)), reason.EnrolmentPending)
	})
}

func TestAnEnrolmentTokenHasBounds(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f := fleettest.Start(t, database)
		once := get(f.Tokens.Create(t.Context(), admin, fleet.TokenRequest{Name: "once", Role: fleet.Enrol, MaxUses: 1, Labels: map[string]string{"batch": "7"}}))(t)
		brief := get(f.Tokens.Create(t.Context(), admin, fleet.TokenRequest{Name: "brief", Role: fleet.Enrol, ExpiresAt: time.Now().Add(time.Hour)}))(t)
		first := f.NewPuppet("gw-1", nil)
		rigtest.Must(t, first.Enrol(once.Secret))
		same(t, "the same device again", codeOf(first.Enrol(once.Secret)), fleettest.Accepted)
		same(t, "labels", get(f.Devices.Get(t.Context(), admin, "gw-1"))(t).Labels, map[string]string{"batch": "7"})
		f.Skip(time.Hour)
		for name, token := range map[string]string{"used up": once.Secret, "expired": brief.Secret, "an operator's": f.AdminToken, "unknown": "pawl_x", "none": ""} {
			same(t, name, codeOf(f.NewPuppet("gw-2", nil).Enrol(token)), reason.NotEnrolled)
		}
		same(t, "as an operator's token", fleettest.Refusal(f.Tokens.Authenticate(t.Context(), f.EnrolmentToken, fleettest.Loopback)), reason.Unauthenticated)
	})
}

func TestAListedDeviceThatShowsAPastIsNotTakenForNew(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "")
	get(f.Devices.Import(t.Context(), admin, strings.NewReader("id\ngw-1\n")))(t)
	f.Launch("2.0", fleet.Spec{})
	p := f.NewPuppet("gw-1", nil)
	p.Proof.Mark = get(f.Devices.Statements(t.Context(), admin, "gw-1"))(t).Deliveries[0].Statement // By USB stick.
	p.Status.Reconciling, p.Status.Nonce, p.Status.Ledger = true, new(statement.Nonce("ordering")), protocol.Ledger{Nonce: "ledger"}
	rigtest.Must(t, p.Enrol(f.EnrolmentToken))
	same(t, "what it is told with no operator", p.Sync().Told, nil)
	same(t, "its condition", get(f.Devices.Get(t.Context(), admin, "gw-1"))(t).Condition, rollout.ConditionLostState)
}

func TestASessionEndsWithItsToken(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f := fleettest.Start(t, database)
		token := f.Token("night-shift", fleet.Operate)
		revoked, aged := get(f.Sessions.SignIn(t.Context(), token, fleettest.Loopback))(t), get(f.Sessions.SignIn(t.Context(), f.AdminToken, fleettest.Loopback))(t)
		same(t, "the operator", get(f.Sessions.Operator(t.Context(), revoked.Secret))(t), fleet.Operator{Name: "night-shift", Role: fleet.Operate, Person: "token:admin/night-shift", SessionHash: revoked.SessionHash})
		get(f.Tokens.Revoke(t.Context(), admin, "night-shift"))(t)
		same(t, "the session", fleettest.Refusal(f.Sessions.Operator(t.Context(), revoked.Secret)), reason.Unauthenticated)
		same(t, "the token", fleettest.Refusal(f.Tokens.Authenticate(t.Context(), token, fleettest.Loopback)), reason.Unauthenticated)
		f.Skip(12 * time.Hour)
		same(t, "an old session", fleettest.Refusal(f.Sessions.Operator(t.Context(), aged.Secret)), reason.Unauthenticated)
	})
}

func TestGuessingIsBoundedForEachAddress(t *testing.T) {
	f := fleettest.Start(t, "")
	guesser := netip.MustParseAddr("127.0.0.2")
	guesses := 0
	for guesses < 100 && fleettest.Refusal(f.Tokens.Authenticate(t.Context(), "pawl_guess", guesser)) == reason.Unauthenticated {
		guesses++
	}
	if guesses < 10 || guesses > 20 {
		t.Errorf("%d guesses were answered", guesses)
	}
	get(f.Tokens.Authenticate(t.Context(), f.AdminToken, fleettest.Loopback))(t)
}

func TestTheDatabaseHoldsNoSecretOfATokenADeviceOrTheRoot(t *testing.T) {
	f := fleettest.Start(t, "")
	p, session := f.Puppet("gw-1", nil), get(f.Sessions.SignIn(t.Context(), f.AdminToken, fleettest.Loopback))(t)
	f.Stop()
	stored := get(os.ReadFile(filepath.Join(f.Options.Data, datadir.DatabaseFile)))(t)
	root := strings.Split(string(get(os.ReadFile(filepath.Join(f.Options.Data, "root.pem")))(t)), "\n")[1]
	same(t, "the device is in the file", bytes.Contains(stored, []byte("gw-1")), true)
	for _, secret := range []string{f.AdminToken, f.EnrolmentToken, p.Secret, session.Secret, root} {
		same(t, secret+" is in the file", bytes.Contains(stored, []byte(secret)), false)
	}
}
