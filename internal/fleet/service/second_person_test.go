package service_test

import (
	"errors"
	"strings"
	"testing"

	"pawl/internal/fleet"
	"pawl/internal/fleet/datadir"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/server"
	"pawl/internal/fleet/store"
	"pawl/internal/fleet/store/memstore"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// restarted stops a server, and returns what starts it again.
func restarted(f *fleettest.Fleet) server.Options {
	f.Stop()
	return f.Options
}

func requireSecondPerson(t *testing.T, f *fleettest.Fleet, on bool) {
	t.Helper()
	get(f.ChangeSettings(t.Context(), admin, fleet.SettingsChange{SecondPerson: &on}))(t)
}

// twoPeople turns the rule on.
func twoPeople(t *testing.T, f *fleettest.Fleet) (ada, bo fleet.Operator) {
	requireSecondPerson(t, f, true)
	_, ada = f.Operator(admin, "ada", fleet.Admin, "")
	_, bo = f.Operator(admin, "bo", fleet.Operate, "")
	return ada, bo
}

func releaseAs(t *testing.T, f *fleettest.Fleet, by fleet.Operator, name string) reason.Code {
	t.Helper()
	return fleettest.Refusal(f.Campaigns.Release(t.Context(), by, name, fleet.CampaignRelease{Seen: f.Show(name).PendingRelease.ID}))
}

func needKinds(t *testing.T, f *fleettest.Fleet) (kinds []rollout.NeedKind) {
	for _, need := range get(f.Overview(t.Context(), admin))(t).Needs {
		kinds = append(kinds, need.Kind)
	}
	return kinds
}

func TestNothingIsGivenUntilASecondPersonReleasesIt(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f, ctx := fleettest.StartWith(t, server.Options{Options: datadir.Options{Database: database}, HawkbitTenant: fleettest.Tenant}), t.Context()
		other := f
		if database != "" {
			other = fleettest.Start(t, database)
		}
		ada, bo := twoPeople(t, other)
		p, client := f.Puppet("gw-1", nil), f.Controller("hb-1", "1.0")
		f.Import("id,compatible\nstick-1,gateway\n")
		f.Upload("2.0")
		seen := fleet.CampaignRelease{Seen: startAs(t, f, ada, "spring", "2.0").PendingRelease.ID}
		late := f.Puppet("late", nil)

		get(f.Campaigns.Pause(ctx, ada, "spring", fleet.Seen{}))(t)
		same(t, "a release in a pause", releaseAs(t, f, bo, "spring"), reason.WrongState)
		get(f.Campaigns.Resume(ctx, ada, "spring", fleet.ResumeRequest{}))(t)
		same(t, "an advance", fleettest.Refusal(f.Campaigns.Advance(ctx, ada, "spring", fleet.AdvanceRequest{Wave: 1})), reason.WrongState)
		same(t, "a retry", fleettest.Refusal(f.Campaigns.Retry(ctx, ada, "spring", fleet.Subset{Devices: []statement.DeviceID{"gw-1"}})), reason.WrongState)
		f.Settle()
		same(t, "what they are told", []string{orderedTo(t, p), orderedTo(t, late), client.Poll().Deployment}, []string{"", "", ""})
		same(t, "a stick", len(get(f.Devices.Statements(ctx, ada, "stick-1"))(t).Deliveries), 0)
		same(t, "the needs", needKinds(t, f), []rollout.NeedKind{rollout.NeedSecondPerson})
		same(t, "the device says why", strings.Contains(get(f.Devices.Get(ctx, ada, "late"))(t).Why.Text, "second person"), true)

		same(t, "a release that names nothing", fleettest.Refusal(f.Campaigns.Release(ctx, bo, "spring", fleet.CampaignRelease{})), reason.BadRequest)
		same(t, "one that saw fewer devices", fleettest.Refusal(f.Campaigns.Release(ctx, bo, "spring", seen)), reason.Stale)
		same(t, "the author's", releaseAs(t, other, ada, "spring"), reason.Forbidden)
		same(t, "another's", releaseAs(t, other, bo, "spring"), fleettest.Accepted)
		same(t, "a second one", fleettest.Refusal(f.Campaigns.Release(ctx, bo, "spring", seen)), reason.Stale)
		same(t, "what they are told now", []string{orderedTo(t, p), orderedTo(t, late)}, []string{"2.0", "2.0"})
		same(t, "a stick now", len(get(f.Devices.Statements(ctx, ada, "stick-1"))(t).Deliveries), 1)
		client.Offer()
		same(t, "the needs now", needKinds(t, f), nil)

		p.Reach(protocol.Confirmed, "2.0").Sync()
		same(t, "the history", get(f.History.List(ctx, ada, fleet.HistoryQuery{Device: "gw-1"}))(t).Items[0].ReleasedBy, "bo")
		same(t, "the audit log", get(f.Audit(ctx, ada, fleet.AuditQuery{Actor: "bo"}))(t).Items[0].Action, "campaign.release")
	})
}

func TestWhoIsASecondPerson(t *testing.T) {
	f := fleettest.Start(t, "")
	ada, bo := twoPeople(t, f)
	_, child := f.Operator(ada, "child", fleet.Admin, "")
	_, grandchild := f.Operator(child, "grandchild", fleet.Operate, "")
	get(f.Tokens.Revoke(t.Context(), admin, "child"))(t)
	_, adam := f.Operator(admin, "adam", fleet.Operate, "")
	signedIn := fleet.Operator{Name: "eve@example.com", Role: fleet.Admin, Person: "subject/7"}
	_, first := f.Operator(signedIn, "first", fleet.Operate, "")
	_, second := f.Operator(signedIn, "second", fleet.Operate, "")
	f.Upload("2.0")
	for _, test := range []struct {
		author, releaser fleet.Operator
		want             reason.Code
	}{
		{ada, grandchild, reason.Forbidden}, {grandchild, ada, reason.Forbidden}, {bo, admin, reason.Forbidden}, {signedIn, first, reason.Forbidden}, {first, second, reason.Forbidden},
		{grandchild, bo, fleettest.Accepted}, {ada, adam, fleettest.Accepted}, {first, ada, fleettest.Accepted},
	} {
		name := test.author.Name + " then " + test.releaser.Name
		startAs(t, f, test.author, name, "2.0")
		same(t, name, releaseAs(t, f, test.releaser, name), test.want)
	}
}

func TestTheSettingStartsAndStopsNothing(t *testing.T) {
	f := fleettest.Start(t, "")
	p := f.Puppet("gw-1", nil)
	f.Launch("2.0", fleet.Spec{})
	ada, _ := twoPeople(t, f)
	f.Upload("3.0")
	startAs(t, f, ada, "next", "3.0")
	same(t, "an older campaign", orderedTo(t, p), "2.0")
	p.Reach(protocol.RolledBack, "2.0").Sync()
	same(t, "its halt is not taken for replaced", needKinds(t, f), []rollout.NeedKind{rollout.NeedHalted, rollout.NeedSecondPerson})

	requireSecondPerson(t, f, false)
	same(t, "once it is off", orderedTo(t, p), "2.0")
	same(t, "the author's release", releaseAs(t, f, ada, "next"), fleettest.Accepted)
	same(t, "after that", orderedTo(t, p), "3.0")
	same(t, "audited changes", len(get(f.Audit(t.Context(), admin, fleet.AuditQuery{Search: "second_person"}))(t).Items), 2)
}

func TestARecallWorksAloneAndIsNoWayRound(t *testing.T) {
	f, ctx := fleettest.Start(t, ""), t.Context()
	ada, bo := twoPeople(t, f)
	known, unknown := f.Puppet("known", nil), f.NewPuppet("unknown", nil)
	unknown.Status.Observed.Version, unknown.Status.Observed.Slots[0].Version = "0.9", "0.9"
	same(t, "an enrolment", unknown.Enrol(f.EnrolmentToken), nil)
	unknown.Sync()
	for _, version := range []string{"1.0", "2.0", "6.6", "7.7"} {
		f.Upload(version)
	}
	same(t, "the way back that the release shows", startAs(t, f, ada, "spring", "2.0").PendingRelease.WaysBack[0].Version, "1.0")
	same(t, "the release", releaseAs(t, f, bo, "spring"), fleettest.Accepted)
	known.Sync().Reach(protocol.Confirmed, "2.0").Sync()
	unknown.Sync().Reach(protocol.Confirmed, "2.0").Sync()

	f.Upload("0.9")
	get(f.Campaigns.Recall(ctx, ada, "spring", fleet.RecallRequest{}))(t)
	same(t, "a way back that was seen", orderedTo(t, known), "1.0")
	same(t, "one that only claims the version", orderedTo(t, unknown), "")

	get(f.Campaigns.Recall(ctx, ada, "spring", fleet.RecallRequest{Fallback: "6.6"}))(t)
	seen := fleet.CampaignRelease{Seen: f.Show("recall-spring").PendingRelease.ID}
	same(t, "an unreleased fallback", orderedTo(t, unknown), "")
	same(t, "the needs", needKinds(t, f), []rollout.NeedKind{rollout.NeedStranded, rollout.NeedSecondPerson})
	get(f.Campaigns.Recall(ctx, ada, "spring", fleet.RecallRequest{Fallback: "7.7"}))(t)
	same(t, "a release of the one before", fleettest.Refusal(f.Campaigns.Release(ctx, bo, "recall-spring", seen)), reason.Stale)
	same(t, "its author's release", releaseAs(t, f, ada, "recall-spring"), reason.Forbidden)
	same(t, "another's", releaseAs(t, f, bo, "recall-spring"), fleettest.Accepted)
	same(t, "a released fallback", orderedTo(t, unknown), "7.7")

	get(f.Campaigns.Recall(ctx, ada, "spring", fleet.RecallRequest{Fallback: "6.6"}))(t)
	same(t, "a fallback that was changed after its release", orderedTo(t, unknown), "")
}

func TestABundlesRecallIsNoWayRound(t *testing.T) {
	f := fleettest.Start(t, "")
	ada, bo := twoPeople(t, f)
	p := f.Puppet("gw-1", nil)
	f.Upload("1.0")
	f.Upload("6.6")
	startAs(t, f, ada, "unreleased", "6.6")
	recall := get(f.Bundles.Recall(t.Context(), ada, "1.0", fleet.BundleRecallRequest{Reason: "a pretext", RecallRequest: fleet.RecallRequest{Fallback: "6.6"}}))(t)
	same(t, "by one person", orderedTo(t, p), "")
	same(t, "the release", releaseAs(t, f, bo, recall.Name), fleettest.Accepted)
	same(t, "by two", orderedTo(t, p), "6.6")
}

func TestARestoreThatLosesAReleaseAsksForItAgain(t *testing.T) {
	f, backup := fleettest.Start(t, ""), t.TempDir()
	ada, bo := twoPeople(t, f)
	early, late := f.Puppet("early", nil), f.Puppet("late", nil)
	f.Upload("2.0")
	startAs(t, f, ada, "spring", "2.0")
	get(datadir.Backup(t.Context(), f.Options.Options, backup))(t)
	same(t, "the release", releaseAs(t, f, bo, "spring"), fleettest.Accepted)
	early.Sync().Reach(protocol.Confirmed, "2.0").Sync()

	restored := restore(t, backup, "")
	restored.Root, early.Fleet, late.Fleet = f.Root, restored, restored
	early.Sync()
	restored.HandOver()
	get(restored.Tokens.Keep(t.Context(), admin, "bo"))(t)
	same(t, "the needs", needKinds(t, restored), []rollout.NeedKind{rollout.NeedPaused, rollout.NeedTokens})
	get(restored.Campaigns.Resume(t.Context(), admin, "spring", fleet.ResumeRequest{}))(t)
	same(t, "after a resume", orderedTo(t, late), "")
	early.Sync()
	same(t, "the release", releaseAs(t, restored, bo, "spring"), fleettest.Accepted)
	same(t, "after it", orderedTo(t, late), "2.0")
	same(t, "the device that had it", restored.Show("spring").Total.Succeeded, 1)
}

func TestTokensOfTheFirstReleaseKeepTheirMakers(t *testing.T) {
	db := new(memstore.Store)
	f := fleettest.Synchronous(t, db, 1)
	rigtest.Must(t, db.Write(t.Context(), func(tx store.Tx) error {
		return errors.Join(
			tx.AddToken(store.Token{Name: "ada", Role: "admin", CreatedBy: "admin"}, digest.Of([]byte("ada"))),
			tx.AddToken(store.Token{Name: "ci", Role: "operate", CreatedBy: "ada"}, digest.Of([]byte("ci"))))
	}))
	same(t, "the line", get(f.Tokens.Authenticate(t.Context(), "ci", fleettest.Loopback))(t).Person, "token:admin/ada/ci")
}

func TestADeletedBundleIsNoWayBackUntilASecondPersonHasSeenIt(t *testing.T) {
	for name, isFromBefore := range map[string]bool{"from before the rule": true, "added under it": false} {
		t.Run(name, func(t *testing.T) {
			f, ctx := fleettest.Start(t, ""), t.Context()
			if isFromBefore {
				f.Upload("1.0")
			}
			ada, bo := twoPeople(t, f)
			p := f.Puppet("gw-1", nil)
			f.Upload("1.0")
			f.Upload("2.0")
			get(f.Bundles.Delete(ctx, ada, "1.0"))(t)
			same(t, "the ways back that the release shows", len(startAs(t, f, ada, "spring", "2.0").PendingRelease.WaysBack), 0)
			same(t, "the release", releaseAs(t, f, bo, "spring"), fleettest.Accepted)
			p.Sync().Reach(protocol.Confirmed, "2.0").Sync()
			f.Upload("1.0")
			get(f.Campaigns.Recall(ctx, ada, "spring", fleet.RecallRequest{}))(t)
			same(t, "the way back", orderedTo(t, p), "")
		})
	}
}

func TestAnExportSaysThatACampaignAwaitsItsRelease(t *testing.T) {
	f, ctx := fleettest.Start(t, ""), t.Context()
	ada, _ := twoPeople(t, f)
	get(f.Devices.Import(ctx, admin, strings.NewReader("id\ngw-1\n")))(t)
	f.Upload("2.0")
	startAs(t, f, ada, "spring", "2.0")
	why := get(f.Devices.Export(ctx, ada, fleet.ExportRequest{Selector: "all"}))(t).Items[0].NoIntent.Text
	same(t, why, strings.Contains(why, "waits for a second person"), true)
}

func TestARefusedDeletionSaysThatACampaignAwaitsItsRelease(t *testing.T) {
	f := fleettest.Start(t, "")
	ada, _ := twoPeople(t, f)
	f.Upload("2.0")
	startAs(t, f, ada, "spring", "2.0")
	_, err := f.Bundles.Delete(t.Context(), ada, "2.0")
	same(t, "the refusal", reason.Of(err).Text, "campaign spring, which waits for a second person, needs bundle 2.0")
}
