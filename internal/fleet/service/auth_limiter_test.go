package service_test

import (
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/server"
	"pawl/internal/fleet/service"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
)

// The addresses are only named to the service. Nothing is sent to them.
var office, elsewhere = netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")

const (
	chosenSecret = "factory-2027"
	madeSecret   = "bH7XXAprK1ChnLfKSdtlsp7NOlPnZAYY"
	// manyGuesses outlast what a slow machine adds to the allowance meanwhile.
	manyGuesses = 200
)

type guessedFleet struct {
	*fleettest.Fleet
	t *testing.T
}

func startGuessed(t *testing.T, role fleet.Role) guessedFleet {
	f := fleettest.StartWith(t, server.Options{HawkbitTenant: fleettest.Tenant})
	for name, secret := range map[string]string{"chosen": chosenSecret, "made": madeSecret} {
		get(f.Tokens.Create(t.Context(), admin, fleet.TokenRequest{Name: name, Role: role, Secret: secret}))(t)
	}
	return guessedFleet{f, t}
}

func (f guessedFleet) enrol(id statement.DeviceID, token string, from netip.Addr) reason.Code {
	a := service.Application{Enrolment: protocol.Enrolment{Token: token}, Credential: f.NewPuppet(id, nil).Credential, From: from}
	return fleettest.Refusal(0, f.Links.Enrol(f.t.Context(), a))
}

func (f guessedFleet) poll(from service.Controller) reason.Code {
	from.From = office
	return fleettest.Refusal(f.Hawkbit.Poll(f.t.Context(), from))
}

// shutOut sends more guesses than an address may make, all at once.
func (f guessedFleet) shutOut(try func(secret string) reason.Code) {
	f.t.Helper()
	var (
		answered atomic.Int64
		guessing sync.WaitGroup
	)
	for i := range manyGuesses {
		guessing.Go(func() {
			if try(fmt.Sprint("guess-", i)) != reason.TooManyAttempts {
				answered.Add(1)
			}
		})
	}
	if guessing.Wait(); answered.Load() > manyGuesses/4 {
		f.t.Errorf("%d of %d guesses at once were answered", answered.Load(), manyGuesses)
	}
	f.Skip(-time.Minute) // A slow test must not earn the next guess.
}

func TestBadEnrolmentsLockOutNoNeighbour(t *testing.T) {
	f := startGuessed(t, fleet.Enrol)
	for i := range 20 {
		f.enrol("bad", fmt.Sprint("wrong-", i), office)
	}
	for i := range manyGuesses {
		f.enrol(statement.DeviceID(fmt.Sprint("stale-", i)), "last-years-token", office)
	}
	same(t, "a wrong token", f.enrol("bad", "wrong", office), reason.TooManyAttempts)
	same(t, "a chosen secret beside devices that repeat theirs", f.enrol("gw-1", chosenSecret, office), fleettest.Accepted)

	f.shutOut(func(secret string) reason.Code { return f.enrol("bad", secret, office) })
	same(t, "the right guess", f.enrol("gw-2", chosenSecret, office), reason.TooManyAttempts)
	same(t, "a chosen secret elsewhere", f.enrol("gw-3", chosenSecret, elsewhere), fleettest.Accepted)
	same(t, "a token of Pawl's", f.enrol("gw-4", f.EnrolmentToken, office), fleettest.Accepted)
	same(t, "a token of hawkBit's", f.enrol("gw-5", madeSecret, office), fleettest.Accepted)
	certified := service.Application{Enrolment: protocol.Enrolment{Token: "wrong"}, Credential: f.NewPuppet("gw-6", nil).Credential, From: office, Certified: true}
	same(t, "a certificate", fleettest.Refusal(0, f.Links.Enrol(t.Context(), certified)), fleettest.Accepted)
	f.Skip(2 * time.Minute)
	same(t, "a chosen secret a minute later", f.enrol("gw-2", chosenSecret, office), fleettest.Accepted)
}

func TestBadSignInsLockOutNoOperator(t *testing.T) {
	f := startGuessed(t, fleet.Enrol)
	signIn := func(secret string) reason.Code {
		return fleettest.Refusal(f.Tokens.Authenticate(t.Context(), secret, office))
	}
	same(t, "the first wrong token", signIn("wrong"), reason.Unauthenticated)
	f.shutOut(signIn)
	same(t, "an operator", signIn(f.AdminToken), fleettest.Accepted)
	same(t, "a guess that is the devices' secret", signIn(chosenSecret), reason.TooManyAttempts)
}

func TestGuessingAGatewayTokenSparesDevicesThatAreIn(t *testing.T) {
	f := startGuessed(t, fleet.Gateway)
	with := func(id statement.DeviceID, token string) reason.Code {
		return f.poll(service.Controller{ID: id, GatewayToken: token})
	}
	same(t, "a device", with("in", chosenSecret), fleettest.Accepted)
	f.shutOut(func(secret string) reason.Code { return with(statement.DeviceID(secret), secret) })
	same(t, "the right guess", with("new", chosenSecret), reason.TooManyAttempts)
	same(t, "the device that is in", with("in", chosenSecret), fleettest.Accepted)
	same(t, "a token of hawkBit's", with("new", madeSecret), fleettest.Accepted)
	f.shutOut(func(secret string) reason.Code { return with("in", "other-"+secret) })
	same(t, "the right guess in that device's name", with("in", chosenSecret), reason.TooManyAttempts)
}

func TestGuessingATargetTokenShutsOnlyThatID(t *testing.T) {
	f := startGuessed(t, fleet.Gateway)
	with := func(id statement.DeviceID) func(string) reason.Code {
		get(f.Devices.Adopt(t.Context(), admin, id, fleet.Adoption{Token: "secret-of-" + string(id)}))(t)
		return func(token string) reason.Code { return f.poll(service.Controller{ID: id, TargetToken: token}) }
	}
	one, other := with("one"), with("other")
	f.shutOut(one)
	same(t, "the right guess", one("secret-of-one"), reason.TooManyAttempts)
	same(t, "its neighbour", other("secret-of-other"), fleettest.Accepted)
}
