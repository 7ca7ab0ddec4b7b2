package service_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/datadir"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/service"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

func operatorOf(t *testing.T, f *fleettest.Fleet, token string) fleet.Operator {
	t.Helper()
	return get(f.Tokens.Authenticate(t.Context(), token, fleettest.Loopback))(t)
}

func tokenStatuses(t *testing.T, f *fleettest.Fleet) map[string]fleet.TokenStatus {
	statuses := map[string]fleet.TokenStatus{}
	for _, token := range get(f.Tokens.List(t.Context(), admin))(t).Items {
		statuses[token.Name] = token.Status(time.Now())
	}
	return statuses
}

// backUp returns a function that serves the fleet as it was now, restored.
func backUp(t *testing.T, f *fleettest.Fleet) func() *fleettest.Fleet {
	backup := t.TempDir()
	get(datadir.Backup(t.Context(), f.Options.Options, backup))(t)
	return func() *fleettest.Fleet {
		restored := restore(t, backup, "")
		restored.Secrets = f.Secrets
		return restored
	}
}

func TestATokenIsCheckedInEachTransaction(t *testing.T) {
	t.Parallel()
	f, ctx := fleettest.Start(t, ""), t.Context()
	brief := get(f.Tokens.Create(ctx, admin, fleet.TokenRequest{Name: "brief", Role: fleet.Admin, ExpiresAt: time.Now().Add(time.Hour)}))(t).Secret
	leaver, left := f.Token("leaver", fleet.Admin), get(f.Sessions.SignIn(ctx, f.AdminToken, fleettest.Loopback))(t)
	operators := map[string]fleet.Operator{
		"expired": operatorOf(t, f, brief), "revoked": operatorOf(t, f, leaver),
		"a revoked token's session": get(f.Sessions.SignIn(ctx, leaver, fleettest.Loopback))(t).Operator,
		"signed out":                get(f.Sessions.Operator(ctx, left.Secret))(t),
	}
	f.Skip(time.Hour)
	get(f.Tokens.Revoke(ctx, admin, "leaver"))(t)
	rigtest.Must(t, f.Sessions.SignOut(ctx, left.Secret))
	for what, by := range operators {
		same(t, what+": a write", fleettest.Refusal(f.Tokens.Create(ctx, by, fleet.TokenRequest{Name: "late", Role: fleet.Admin})), reason.Unauthenticated)
		same(t, what+": a read", fleettest.Refusal(f.Overview(ctx, by)), reason.Unauthenticated)
	}
}

func TestARestoredTokenOnlyReviewsAndHandsOver(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f, ctx := fleettest.Start(t, database), t.Context()
		f.Puppet("gw-1", nil)
		leaverToken, pipeline := f.Token("leaver", fleet.Admin), f.Token("pipeline", fleet.Operate)
		restored := backUp(t, f)
		get(f.Tokens.Revoke(ctx, admin, "leaver"))(t)
		f = restored()

		leaver, by := operatorOf(t, f, leaverToken), get(f.Sessions.SignIn(ctx, f.AdminToken, fleettest.Loopback))(t).Operator
		review := get(f.Authority.Review(ctx, leaver))(t)
		same(t, "whether the review names what is lost", strings.Contains(review.Lost, "revocations") && review.SuspendedTokens == 4, true)
		for what, got := range map[string]reason.Code{
			"a new token":  fleettest.Refusal(f.Tokens.Create(ctx, leaver, fleet.TokenRequest{Name: "again", Role: fleet.Admin})),
			"keeping":      fleettest.Refusal(f.Tokens.Keep(ctx, leaver, "leaver")),
			"revoking":     fleettest.Refusal(f.Tokens.Revoke(ctx, leaver, "admin")),
			"a device":     fleettest.Refusal(f.Devices.Revoke(ctx, leaver, "gw-1", fleet.RevokeRequest{})),
			"an import":    fleettest.Refusal(f.Devices.Import(ctx, leaver, strings.NewReader("id\ngw-2\n"))),
			"a new bundle": fleettest.Refusal(f.Bundles.Upload(ctx, leaver, fleet.BundleInfo{}, strings.NewReader("release"))),
		} {
			same(t, what, got, reason.FleetFrozen)
		}
		draft := get(f.Authority.DraftHandover(ctx, by, fleet.DraftRequest{}))(t)
		review = get(f.Authority.CompleteHandover(ctx, by, fleettest.SignHandovers(t, draft, f.Root)))(t)
		same(t, "tokens left to decide on", review.SuspendedTokens, 3)

		_, err := f.Overview(ctx, leaver)
		same(t, "the next step for another token", reason.Of(err).Next, "ask an admin to run: pawl-fleet token keep leaver")
		get(f.Tokens.Keep(ctx, by, "pipeline"))(t)
		get(f.Tokens.Revoke(ctx, by, "leaver"))(t)
		same(t, "keeping a revoked token", fleettest.Refusal(f.Tokens.Keep(ctx, by, "leaver")), reason.WrongState)
		get(f.Devices.Label(ctx, operatorOf(t, f, pipeline), "gw-1", fleet.LabelChange{Set: map[string]string{"ring": "1"}}))(t)
		want := map[string]fleet.TokenStatus{"admin": fleet.TokenValid, "pipeline": fleet.TokenValid, "leaver": fleet.TokenRevoked, "factory": fleet.TokenSuspended}
		same(t, "the list", tokenStatuses(t, f), want)
		f.HandOver()
		same(t, "the list after a rotation", tokenStatuses(t, f), want)
		same(t, "a kept token after another restore", tokenStatuses(t, backUp(t, f)())["pipeline"], fleet.TokenSuspended)
	})
}

func TestAFreezeByProofSuspendsTokensButNotARecoveredOne(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "")
	p := f.Puppet("gw-1", nil)
	f.Stop()
	older := f.Options
	older.Data = t.TempDir()
	rigtest.Must(t, os.CopyFS(older.Data, os.DirFS(f.Options.Data)))
	p.Fleet = fleettest.StartWith(t, f.Options)
	p.Fleet.Launch("2.0", fleet.Spec{})
	p.Sync()

	p.Fleet = fleettest.StartWith(t, older)
	early := operatorOf(t, p.Fleet, f.AdminToken)
	p.Sync()
	same(t, "a request that began before the freeze", fleettest.Refusal(p.Fleet.Tokens.Revoke(t.Context(), early, "factory")), reason.FleetFrozen)
	recovered := operatorOf(t, p.Fleet, get(p.Fleet.Tokens.RecoverAdmin(t.Context()))(t).Secret)
	get(p.Fleet.Tokens.Keep(t.Context(), recovered, "factory"))(t)
	same(t, "the list", tokenStatuses(t, p.Fleet), map[string]fleet.TokenStatus{"admin": fleet.TokenSuspended, "admin-2": fleet.TokenValid, "factory": fleet.TokenValid})
}

func TestASuspendedEnrolmentTokenNeedsAProofOrAnAdmin(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "")
	restored := backUp(t, f)
	forgotten := f.Puppet("gw-1", nil)
	f.Launch("2.0", fleet.Spec{})
	forgotten.Sync()
	f = restored()
	forgotten.Fleet = f

	borrower := f.NewPuppet("gw-2", nil)
	borrower.Proof = forgotten.Proof
	same(t, "with another's statement", codeOf(borrower.Enrol(f.EnrolmentToken)), reason.EnrolmentPending)
	same(t, "with its own", codeOf(forgotten.Enrol(f.EnrolmentToken)), fleettest.Accepted)
	newcomer := f.NewPuppet("gw-3", nil)
	same(t, "with none", codeOf(newcomer.Enrol(f.EnrolmentToken)), reason.EnrolmentPending)
	for i, want := range []reason.Code{reason.EnrolmentPending, reason.EnrolmentPending, reason.EnrolmentPending, reason.NotEnrolled} {
		rival := f.NewPuppet("gw-3", nil)
		rival.Secret = strings.Repeat(fmt.Sprint(i), 64)
		same(t, "a rival", codeOf(rival.Enrol(f.EnrolmentToken)), want)
	}

	crowd := make([]*fleettest.Puppet, rollout.MaxSuspendedClaims)
	for i := range crowd {
		crowd[i] = f.NewPuppet(statement.DeviceID(fmt.Sprint("crowd-", i)), nil)
	}
	_ = fleettest.Together(crowd, func(p *fleettest.Puppet) error { _ = p.Enrol(f.EnrolmentToken); return nil }) // The queue shows what came of it.
	same(t, "claims", get(f.Overview(t.Context(), admin))(t).Queue[rollout.QuestionClaim], rollout.MaxSuspendedClaims)

	get(f.Tokens.Keep(t.Context(), admin, "factory"))(t)
	same(t, "once the token is kept", codeOf(newcomer.Enrol(f.EnrolmentToken)), fleettest.Accepted)
}

func TestAfterARestoreOnlyANewTokenMakesADeviceNew(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "")
	get(f.Devices.Import(t.Context(), admin, strings.NewReader("id\nlisted\n")))(t)
	f = backUp(t, f)()
	f.HandOver()
	get(f.Tokens.Keep(t.Context(), admin, "factory"))(t)
	for _, c := range []struct {
		id    statement.DeviceID
		token string
		told  int
	}{{"unlisted", f.EnrolmentToken, 0}, {"listed", f.EnrolmentToken, 0}, {"certified", "", 0}, {"new", f.Token("since", fleet.Enrol), 2}} {
		p := f.NewPuppet(c.id, nil)
		p.Status.Reconciling, p.Status.Nonce, p.Status.Ledger = true, new(statement.Nonce("ordering")), protocol.Ledger{Nonce: "ledger"}
		rigtest.Must(t, f.Links.Enrol(t.Context(), service.Application{Enrolment: protocol.Enrolment{Token: c.token}, Credential: p.Credential, Certified: c.token == ""}))
		same(t, string(c.id)+": statements with no operator", len(p.Sync().Told), c.told)
		if c.told == 0 {
			get(f.Queue.Reconcile(t.Context(), admin, c.id, fleet.ReconcileRequest{NeverRan: true}))(t)
			same(t, string(c.id)+": statements on an operator's word", len(p.Sync().Told), 2)
		}
	}
}
