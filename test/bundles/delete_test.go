package bundles_test

import (
	"bytes"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/cli"
	"pawl/internal/fleet/datadir"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

func (s site) delete(name string) {
	s.t.Helper()
	fleettest.Get(s.Bundles.Delete(s.t.Context(), admin, name))(s.t)
}

func (s site) needs(name, words string) {
	s.t.Helper()
	_, err := s.Bundles.Delete(s.t.Context(), admin, name)
	if refuses(s.t, err, words); err != nil {
		same(s.t, "the exit code", reason.Of(err).Code.Exit(), reason.ExitConflict)
	}
}

func (s site) cancel(name string) {
	s.t.Helper()
	fleettest.Get(s.Campaigns.Cancel(s.t.Context(), admin, name, fleet.Subset{}))(s.t)
}

func (s site) update(p *fleettest.Puppet, version string, spec fleet.Spec) {
	s.t.Helper()
	s.Launch(version, spec)
	p.Sync().Reach(protocol.Confirmed, version).Sync()
}

func wanted(p *fleettest.Puppet) digest.SHA256 {
	if desired := p.Sync().Status.Desired; desired != nil && desired.Action == statement.Install {
		return desired.Artifact.SHA256
	}
	return ""
}

func TestDeletingFreesEveryCopyAndKeepsTheHistory(t *testing.T) {
	onEach(t, func(t *testing.T, options datadir.Options, b *fleettest.Bucket) {
		ctx, backup := t.Context(), t.TempDir()
		s := serve(t, options)
		other, p := s, s.Puppet("gw-1", nil)
		if options.Data = ""; options.Database != "" {
			other = serve(t, options)
		}
		s.update(p, "2.0", fleet.Spec{})
		s.cancel("release-2.0")
		same(t, "served", other.serves(p, contentOf("2.0")), true)
		fleettest.Get(datadir.Backup(ctx, s.options(), backup))(t)

		s.delete("2.0")
		same(t, "what is left at once", len(s.files())+s.chunks(), 0)
		same(t, "an object is left", b != nil && len(b.Keys()) > 0, false)
		rigtest.Eventually(t, "the other replica's cache to go", func() bool { return len(other.files()) == 0 })
		s.delete("2.0")
		same(t, "who deleted it", other.bundle("2.0").DeletedBy, "admin")
		same(t, "a device's status", other.ask(p, sumOf("2.0")).status, http.StatusNotFound)
		same(t, "listed", len(fleettest.Get(s.Bundles.List(ctx, admin, fleet.Paging{}))(t).Items), 0)
		same(t, "listed as deleted", len(fleettest.Get(s.Bundles.ListDeleted(ctx, admin, fleet.Paging{}))(t).Items), 1)
		same(t, "the campaign's version", s.Show("release-2.0").Bundle.Version, "2.0")
		same(t, "the history's bundle", fleettest.Get(s.History.List(ctx, admin, fleet.HistoryQuery{}))(t).Items[0].SHA256, sumOf("2.0"))
		same(t, "a new campaign", fleettest.Refusal(s.Campaigns.Create(ctx, admin, fleet.Spec{Name: "again", Bundle: "2.0", Selector: "all"})), reason.BundleDeleted)

		copied := fleettest.Get(datadir.Backup(ctx, s.options(), backup))(t)
		same(t, "what a backup has or lacks", copied.Bundles+len(copied.Missing)+len(namesIn(t, backup+"/bundles")), 0)

		other.Upload("2.0")
		same(t, "served after an upload", s.serves(p, contentOf("2.0")), true)
		same(t, "deleted after an upload", s.bundle("2.0").IsDeleted(), false)
		same(t, "damage was seen", s.log.has("bundle.damage") || other.log.has("bundle.damage"), false)
	})
}

func TestWhatACampaignNeedsIsNotDeleted(t *testing.T) {
	t.Parallel()
	s := serve(t, datadir.Options{})
	p := s.Puppet("gw-1", map[string]string{"site": "north"})
	stone := fleet.Stone{Bundle: s.Upload("1.5"), FromVersions: []string{"0.9"}}
	s.Launch("2.0", fleet.Spec{Selector: "site=north|south", Via: []fleet.Stone{stone}, FromVersions: []string{"1.0"}})
	s.needs("2.0", "campaign release-2.0, which is running")
	s.needs("1.5", "as a stepping stone")
	p.Sync().Reach(protocol.Confirmed, "2.0").Sync()
	s.needs("2.0", "for devices that come late")
	s.update(p, "3.0", fleet.Spec{Selector: "site=north"})
	s.needs("2.0", "for devices that come late")
	s.update(p, "4.0", fleet.Spec{Selector: "site=north|south|west"})
	s.delete("2.0")
	s.delete("1.5")

	// The campaign that took its place ends, and a latecomer would follow the old one.
	s.cancel("release-4.0")
	late := s.Puppet("gw-2", map[string]string{"site": "south"})
	same(t, "a latecomer's bundle", wanted(late), "")
	s.Upload("2.0")
	same(t, "the same after an upload", wanted(late), sumOf("2.0"))
}

func TestWhatADeviceStillNeedsIsNotDeleted(t *testing.T) {
	t.Parallel()
	s := serve(t, datadir.Options{})
	quick, slow := s.Puppet("quick", nil), s.Puppet("slow", nil)
	s.update(quick, "2.0", fleet.Spec{Closed: true, QuorumPercent: 50})
	s.needs("2.0", "campaign release-2.0 still needs bundle 2.0 for device slow")
	slow.Sync().Reach(protocol.Dispatched, "2.0").Sync()
	s.cancel("release-2.0")
	s.needs("2.0", "device slow is installing")
	s.Skip(25 * time.Hour)
	s.delete("2.0")
}

func TestARecallKeepsItsWayBackAndOutlastsItsBundle(t *testing.T) {
	t.Parallel()
	s, ctx := serve(t, datadir.Options{}), t.Context()
	p := s.Puppet("gw-1", nil)
	s.update(p, "2.0", fleet.Spec{Closed: true})
	s.update(p, "3.0", fleet.Spec{Closed: true})
	s.update(p, "4.0", fleet.Spec{Closed: true})
	s.delete("3.0")
	s.delete("4.0")
	request := fleet.BundleRecallRequest{Reason: "it leaks", RecallRequest: fleet.RecallRequest{Fallback: "3.0"}}
	same(t, "a deleted fallback", fleettest.Refusal(s.Bundles.Recall(ctx, admin, "4.0", request)), reason.BundleDeleted)
	request.Fallback = s.Upload("1.5")
	fleettest.Get(s.Bundles.Recall(ctx, admin, "4.0", request))(t)
	s.needs("1.5", "recall recall-4.0 needs bundle 1.5 as its fallback")
	s.needs("2.0", "as the way back of device gw-1")
	same(t, "the way back", wanted(p), sumOf("2.0"))
	p.Reach(protocol.Confirmed, "2.0").Sync()

	late := s.NewPuppet("late", nil)
	late.Status.Observed.Version = "4.0"
	rigtest.Must(t, late.Enrol(s.EnrolmentToken))
	same(t, "the way back of a device that turns up", wanted(late), sumOf("1.5"))
	s.Upload("4.0")
	same(t, "a campaign after an upload", fleettest.Refusal(s.Campaigns.Create(ctx, admin, fleet.Spec{Name: "again", Bundle: "4.0", Selector: "all"})), reason.BundleRecalled)
}

func TestADeletionRacesWithACampaignAndAnUpload(t *testing.T) {
	t.Parallel()
	options := datadir.Options{Database: fleettest.Postgres(t)}
	first, second := serve(t, options), serve(t, options)
	p, ctx := first.Puppet("gw-1", nil), t.Context()
	race := func(version string, other func() error) (deleteErr, otherErr error) {
		first.Upload(version)
		var both sync.WaitGroup
		both.Go(func() { _, deleteErr = first.Bundles.Delete(ctx, admin, version) })
		both.Go(func() { otherErr = other() })
		both.Wait()
		same(t, "served unless deleted", first.serves(p, contentOf(version)), !first.bundle(version).IsDeleted())
		return deleteErr, otherErr
	}
	for _, version := range []string{"2", "3", "4"} {
		deleteErr, createErr := race(version+".0", func() error {
			_, err := second.Campaigns.Create(ctx, admin, fleet.Spec{Name: "v" + version, Bundle: digest.SHA256(version + ".0"), Selector: "all"})
			return err
		})
		same(t, "exactly one wins", deleteErr == nil, createErr != nil)
		_, uploadErr := race(version+".1", func() error {
			_, err := second.Bundles.Upload(ctx, admin, fleet.BundleInfo{}, bytes.NewReader(contentOf(version+".1")))
			return err
		})
		rigtest.Must(t, uploadErr)
	}
}

func TestADeletedBundleSpoilsNoExport(t *testing.T) {
	t.Parallel()
	s := serve(t, datadir.Options{})
	quick, silent := s.Puppet("quick", nil), s.Puppet("silent", nil)
	s.update(quick, "2.0", fleet.Spec{Closed: true, MaxFailurePercent: 50, QuorumPercent: 50})
	silent.Sync().Reach(protocol.Dispatched, "2.0").Status.Desired.AttemptsLeft = 2
	silent.Sync()
	s.Skip(25 * time.Hour)
	rigtest.Eventually(t, "the silence to count", func() bool { return s.Show("release-2.0").Total.Failed == 1 })
	s.delete("2.0")

	token, stick := filepath.Join(t.TempDir(), "token"), t.TempDir()
	write(t, token, []byte(s.AdminToken))
	var said bytes.Buffer
	exit := cmdline.Execute(t.Context(), cli.Root(), []string{"device", "export", "--selector", "all", stick, "--url", s.URL, "--token-file", token}, &said, &said)
	same(t, said.String(), exit == 0 && strings.Contains(said.String(), "Bundle 2.0 was deleted"), true)
}
