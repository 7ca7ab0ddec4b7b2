package service_test

import (
	"strings"
	"testing"

	"pawl/internal/fleet"
	"pawl/internal/fleet/authority"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store/memstore"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
)

var ada = fleet.Operator{Name: "ada", Role: fleet.Admin}

// refusedWith checks a call's refusal for its code, and for what it says.
func refusedWith(_ any, err error) func(*testing.T, reason.Code, string) {
	return func(t *testing.T, code reason.Code, phrase string) {
		t.Helper()
		if !reason.Is(err, code) || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v, want %s with %q", err, code, phrase)
		}
	}
}

func TestTheLastAdminTokenThatWorksIsNotRevoked(t *testing.T) {
	f, ctx := fleettest.Synchronous(t, new(memstore.Store), 1), t.Context()
	f.Token("second", fleet.Admin)
	same(t, "a first revocation", get(f.Tokens.Revoke(ctx, admin, "second"))(t).Unchanged, "")
	same(t, "a second one says so", get(f.Tokens.Revoke(ctx, admin, "second"))(t).Unchanged != "", true)
	refusedWith(f.Tokens.Revoke(ctx, admin, "admin"))(t, reason.WrongState, "the last admin token")
	f.Token("third", fleet.Admin)
	get(f.Tokens.Revoke(ctx, admin, "admin"))(t)
}

func TestASecondAnswerToAClaimIsToldOfTheFirst(t *testing.T) {
	f, ctx := fleettest.Synchronous(t, new(memstore.Store), 1), t.Context()
	first := fleet.Claim{Fingerprint: protocol.Fingerprint(f.Puppet("gw-1", nil).Hash())}
	claim := func(secret string) fleet.Claim {
		p := f.NewPuppet("gw-1", nil)
		p.Secret = strings.Repeat(secret, 64)
		same(t, "the enrolment", fleettest.Refusal(0, p.Enrol(f.EnrolmentToken)), reason.EnrolmentPending)
		return fleet.Claim{Fingerprint: protocol.Fingerprint(p.Hash())}
	}
	a, b, c := claim("a"), claim("b"), claim("c")
	refusedWith(f.Queue.AdmitUncontested(ctx, admin, fleet.AllRequest{Questions: new(2)}))(t, reason.Stale, "3 claim questions now, not 2")
	get(f.Queue.Dismiss(ctx, ada, "gw-1", a))(t)
	refusedWith(f.Queue.Admit(ctx, admin, "gw-1", a))(t, reason.NotFound, "dismissed by ada")
	get(f.Queue.Admit(ctx, ada, "gw-1", b))(t)
	refusedWith(f.Queue.Dismiss(ctx, admin, "gw-1", c))(t, reason.NotFound, "admitted by ada")

	refusedWith(f.Devices.Revoke(ctx, admin, "gw-1", fleet.RevokeRequest{Fingerprint: &first.Fingerprint}))(t, reason.Stale, "another credential than you saw")
	get(f.Devices.Revoke(ctx, ada, "gw-1", fleet.RevokeRequest{Fingerprint: &b.Fingerprint}))(t)
	refusedWith(f.Devices.Revoke(ctx, admin, "gw-1", fleet.RevokeRequest{Fingerprint: &b.Fingerprint}))(t, reason.Stale, "already revoked by ada")
}

func TestAReconciliationNamesItsLosses(t *testing.T) {
	f, ctx := fleettest.Synchronous(t, new(memstore.Store), 1), t.Context()
	p := f.Puppet("gw-1", nil)
	p.Status.Reconciling, p.Status.Nonce = true, new(statement.Nonce("0123456789abcdef0123456789abcdef"))
	p.Sync()
	item := get(f.Devices.Get(ctx, admin, "gw-1"))(t).Queue[0]
	same(t, "the question", item.Question, rollout.QuestionLostOrdering)
	refusedWith(f.Queue.Reconcile(ctx, admin, "gw-1", fleet.ReconcileRequest{Keys: []string{"an earlier loss"}}))(t, reason.Stale, "a loss that you have not seen")
	seen := fleet.ReconcileRequest{Keys: []string{item.Key}}
	get(f.Queue.Reconcile(ctx, ada, "gw-1", seen))(t)
	refusedWith(f.Queue.Reconcile(ctx, admin, "gw-1", seen))(t, reason.Stale, "reconciled by ada")
	refusedWith(f.Queue.Reconcile(ctx, admin, "gw-1", fleet.ReconcileRequest{}))(t, reason.WrongState, "reconciled by ada")
}

func TestADraftKeepsItsNewRootKeyAndAnOldHandoverRotatesNothing(t *testing.T) {
	f, ctx := fleettest.Synchronous(t, new(memstore.Store), 1), t.Context()
	draft := func(from statement.Trust) fleet.Draft {
		return get(f.Authority.DraftHandover(ctx, admin, fleet.DraftRequest{RootKeysFrom: string(get(authority.EncodeTrust(from))(t))}))(t)
	}
	old := fleettest.SignHandovers(t, get(f.Authority.DraftHandover(ctx, admin, fleet.DraftRequest{}))(t), f.Root)
	same(t, "the first completion", get(f.Authority.CompleteHandover(ctx, admin, old))(t).Unchanged, "")
	same(t, "the second says so", get(f.Authority.CompleteHandover(ctx, admin, old))(t).Unchanged != "", true)

	first := draft(authority.New("acme", authority.NewKey(), authority.NewKey()).Trust)
	second := get(f.Authority.DraftHandover(ctx, admin, fleet.DraftRequest{}))(t)
	same(t, "the second draft's keys", second.To, first.To)
	same(t, "its command", strings.Contains(second.SignCommand("draft.json"), "--replace-root-key"), true)
	refusedWith(f.Authority.CompleteHandover(ctx, admin, old))(t, reason.Stale, "no key was rotated")
	same(t, "a draft with the present root key replaces it", draft(get(f.Authority.Trust(ctx, admin))(t)).ReplacesRoot, false)
}

func TestAStaleFallbackOrReinstatementChangesNothing(t *testing.T) {
	f, ctx := fleettest.Start(t, ""), t.Context()
	first, second, none := f.Upload("1.5"), f.Upload("1.6"), digest.SHA256("")
	recall := get(f.Bundles.Recall(ctx, admin, string(f.Upload("2.0")), fleet.BundleRecallRequest{Reason: "it crashes"}))(t).Name
	get(f.Campaigns.Recall(ctx, ada, recall, fleet.RecallRequest{Fallback: first, Replaces: &none}))(t)
	refusedWith(f.Campaigns.Recall(ctx, admin, recall, fleet.RecallRequest{Fallback: second, Replaces: &none}))(t, reason.Stale, "set to 1.5 by ada")
	get(f.Bundles.ReinstateFrom(ctx, ada, "", recall))(t)
	get(f.Bundles.Recall(ctx, ada, "2.0", fleet.BundleRecallRequest{Reason: "it crashes after all"}))(t)
	refusedWith(f.Bundles.ReinstateFrom(ctx, admin, "", recall))(t, reason.Stale, "reinstated by ada")
}
