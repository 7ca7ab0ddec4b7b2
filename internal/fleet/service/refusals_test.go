package service_test

import (
	"fmt"
	"strings"
	"testing"

	"pawl/internal/fleet"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

func TestALapsedTokenMakesOnlyAFewClaimsOnKnownDevices(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f := fleettest.Start(t, database)
		token := get(f.Tokens.Create(t.Context(), admin, fleet.TokenRequest{Name: "old", Role: fleet.Enrol}))(t).Secret
		p := f.NewPuppet("gw-1", nil)
		rigtest.Must(t, p.Enrol(token))
		get(f.Devices.Import(t.Context(), admin, strings.NewReader("id\nlisted\n")))(t)
		get(f.Tokens.Revoke(t.Context(), admin, "old"))(t)

		for i, want := range []reason.Code{reason.EnrolmentPending, reason.EnrolmentPending, reason.EnrolmentPending, reason.EnrolmentPending, reason.NotEnrolled} {
			p.Secret = fmt.Sprintf("%064d", i)
			same(t, "a known device", codeOf(p.Enrol(token)), want)
		}
		same(t, "admitted in bulk", get(f.Queue.AdmitUncontested(t.Context(), admin, fleet.AllRequest{}))(t).Devices, 0)
		same(t, "a listed device", codeOf(f.NewPuppet("listed", nil).Enrol(token)), reason.NotEnrolled)
		same(t, "its page", get(f.Devices.Get(t.Context(), admin, "listed"))(t).Why.Text, "an enrolment for this id was refused: enrolment token old is revoked")
	})
}

func TestRefusedEnrolmentsWriteLittle(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "")
	token := get(f.Tokens.Create(t.Context(), admin, fleet.TokenRequest{Name: "old", Role: fleet.Enrol}))(t).Secret
	get(f.Tokens.Revoke(t.Context(), admin, "old"))(t)
	recorded := func(text string) int {
		return strings.Count(fmt.Sprint(get(f.Audit(t.Context(), admin, fleet.AuditQuery{Search: "device.refuse"}))(t).Items), text)
	}
	for i := range 40 {
		same(t, "a stranger", codeOf(f.NewPuppet(statement.DeviceID(fmt.Sprint("stranger-", i)), nil).Enrol("")), reason.NotEnrolled)
		same(t, "a new device", codeOf(f.NewPuppet("gw-1", nil).Enrol(token)), reason.NotEnrolled)
	}
	same(t, "entries of strangers", recorded("stranger-"), 20)
	same(t, "entries of the new device", recorded("token old is revoked"), 1)
	same(t, "the new device", fleettest.Refusal(f.Devices.Get(t.Context(), admin, "gw-1")), reason.NotFound)
}
