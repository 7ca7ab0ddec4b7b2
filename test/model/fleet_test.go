//go:build model

package model_test

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pawl/internal/fleet"
	"pawl/internal/fleet/service"
	"pawl/internal/fleet/store"
	"pawl/internal/fleet/store/memstore"
	"pawl/internal/rauc/simulated"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// versions are the model's bundles. The device comes with the first.
var versions = []string{"1", "2", "3"}

func bundleOf(version string) digest.SHA256 { return digest.Of([]byte("bundle " + version)) }

func versionOf(bundle digest.SHA256) string {
	return versions[slices.IndexFunc(versions, func(version string) bool { return bundleOf(version) == bundle })]
}

// contents are what the replay must know of a database to name things in it.
type contents struct {
	// campaigns are in order, recalls included.
	campaigns []string
	// poll is the idle check-in that follows the database's last report.
	poll request
}

// realFleet is the shipped service on a store in memory, with the model's operator.
type realFleet struct {
	t *testing.T
	*fleettest.Fleet
	db, backup *memstore.Store
	contents
	backedUp contents
	// epochs are in the order of their handovers.
	epochs []statement.Epoch
}

func newRealFleet(t *testing.T) *realFleet {
	f := &realFleet{t: t, db: new(memstore.Store), backup: new(memstore.Store)}
	f.Fleet = fleettest.Synchronous(t, f.db, 1)
	f.epochs = []statement.Epoch{f.trust().Epoch}
	for _, version := range versions {
		fleettest.Get(f.Bundles.Register(t.Context(), fleettest.Admin, fleet.RemoteBundle{
			BundleInfo: fleet.BundleInfo{SHA256: bundleOf(version), Version: version, Compatible: simulated.Compatible},
			URL:        "http://127.0.0.1/" + version, Size: 1,
		}))(t)
	}
	return f
}

func (f *realFleet) trust() statement.Trust {
	return fleettest.Get(f.Authority.Trust(f.t.Context(), fleettest.Admin))(f.t)
}

func (f *realFleet) create(version string) error {
	name := fmt.Sprint("campaign-", len(f.campaigns)+1)
	f.campaigns = append(f.campaigns, name)
	_, err := f.Campaigns.Create(f.t.Context(), fleettest.Admin, fleet.Spec{Name: name, Bundle: bundleOf(version), Selector: "all", Waves: []int{100}, AllowDowngrade: true})
	return err
}

func (f *realFleet) recall(version string) error {
	recall, err := f.Bundles.Recall(f.t.Context(), fleettest.Admin, version, fleet.BundleRecallRequest{Reason: "the model says so"})
	f.campaigns = append(f.campaigns, recall.Name)
	return err
}

func (f *realFleet) steer(verb, number string) (err error) {
	ctx, name := f.t.Context(), f.campaigns[fleettest.Get(strconv.Atoi(number))(f.t)-1]
	switch verb {
	case "pause":
		_, err = f.Campaigns.Pause(ctx, fleettest.Admin, name, fleet.Seen{})
	case "resume":
		_, err = f.Campaigns.Resume(ctx, fleettest.Admin, name, fleet.ResumeRequest{})
	default:
		_, err = f.Campaigns.Cancel(ctx, fleettest.Admin, name, fleet.Subset{})
	}
	return err
}

func (f *realFleet) backUp() {
	f.backup.ReplaceWith(f.db)
	f.backedUp = f.contents
}

// goBack starts the server on the backup. It is announced if pawl-fleet restore does that.
func (f *realFleet) goBack(announced bool) {
	f.db.ReplaceWith(f.backup)
	f.contents = f.backedUp
	if announced {
		rigtest.Must(f.t, f.db.Write(f.t.Context(), store.MarkAsBackup(f.Options.Service.Now())))
	}
	f.Restart(f.db)
}

// handOver returns the statement that leads to the new epoch.
func (f *realFleet) handOver() string {
	draft := fleettest.Get(f.Authority.DraftHandover(f.t.Context(), fleettest.Admin, fleet.DraftRequest{}))(f.t)
	signed := fleettest.SignHandovers(f.t, draft, f.Root)
	fleettest.Get(f.Authority.CompleteHandover(f.t.Context(), fleettest.Admin, signed))(f.t)
	f.epochs = append(f.epochs, f.trust().Epoch)
	return signed.Statements[0]
}

func (f *realFleet) enrol(credential protocol.Credential) {
	rigtest.Must(f.t, f.Links.Enrol(f.t.Context(), service.Application{Credential: credential, Certified: true}))
}

// answer returns an empty reply if the fleet has no news.
func (f *realFleet) answer(r request) protocol.Reply {
	link := fleettest.Get(f.Links.Open(f.t.Context(), r.credential))(f.t)
	reply := cmp.Or(fleettest.Get(link.CheckIn(f.t.Context(), r.CheckIn))(f.t), new(protocol.Reply))
	if reply.Challenge == "" {
		f.poll = request{protocol.CheckIn{State: r.State}, r.credential}
	}
	return *reply
}

func (f *realFleet) isFrozen() bool {
	return fleettest.Get(f.Authority.Review(f.t.Context(), fleettest.Admin))(f.t).Freeze != nil
}

func (f *realFleet) epochNumber(epoch statement.Epoch) int { return slices.Index(f.epochs, epoch) + 1 }

// describe words a statement as the model does.
func (f *realFleet) describe(compact string) string {
	signed := fleettest.Get(statement.Parse([]byte(compact)))(f.t)
	switch said := fleettest.Get(signed.Decode())(f.t).(type) {
	case statement.Handover:
		return fmt.Sprint("the handover to epoch ", f.epochNumber(said.To.Epoch))
	case statement.Intent:
		text := fmt.Sprintf("%d.%d ", f.epochNumber(said.Epoch), said.Generation)
		if said.Action == statement.None {
			return text + "tombstone"
		}
		if text += "install v" + versionOf(said.Artifact.SHA256); len(said.Policy.FromVersions) > 0 {
			text += " over v" + strings.Join(said.Policy.FromVersions, " or v")
		}
		return text
	}
	return string(signed.Payload)
}
