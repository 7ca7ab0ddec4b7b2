package service_test

import (
	"crypto"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pawl/internal/fleet"
	"pawl/internal/fleet/authority"
	"pawl/internal/fleet/datadir"
	"pawl/internal/fleet/store"
	"pawl/internal/fleet/store/sqlstore"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

func isFrozen(t *testing.T, f *fleettest.Fleet) bool {
	return get(f.Authority.Review(t.Context(), admin))(t).Freeze != nil
}

func TestADeviceMadeInALostEpochGetsNoCampaignOfTheBackup(t *testing.T) {
	f, backup := fleettest.Start(t, ""), t.TempDir()
	old := f.Launch("2.0", fleet.Spec{})
	get(datadir.Backup(t.Context(), f.Options.Options, backup))(t)
	f.HandOver()
	f.Launch("3.0", fleet.Spec{})
	// Its image has the new trust file, so it holds no handover, and the backup no key for its mark.
	p := f.Puppet("gw-1", nil).Reach(protocol.Confirmed, "3.0").Sync()

	p.Fleet, p.Told = restore(t, backup, ""), nil
	p.Fleet.Root = f.Root
	get(p.Fleet.Tokens.Keep(t.Context(), admin, "factory"))(t)
	rigtest.Must(t, p.Enrol(f.EnrolmentToken))
	p.Sync().Fleet.HandOver()
	get(p.Fleet.Campaigns.Resume(t.Context(), admin, old.Name, fleet.ResumeRequest{}))(t)
	if told := p.Sync().Told; len(told) != 1 || told[0].Kind() != statement.KindHandover {
		t.Errorf("the device was told %+v", told)
	}
}

func TestATombstoneForAClaimedMarkFreezesNothing(t *testing.T) {
	f := fleettest.Start(t, "")
	p := f.Puppet("gw-1", nil)
	others := f.Launch("2.0", fleet.Spec{Selector: "ring=other"})
	get(f.Campaigns.Cancel(t.Context(), admin, others.Name, fleet.Subset{}))(t)
	f.Launch("3.0", fleet.Spec{})
	// An agent that understands no field is not given its own campaign.
	p.Fields, p.Status.Desired = nil, &protocol.Desired{Generation: others.Generation, Action: statement.Install}
	p.Sync()
	same(t, "whether the fleet is frozen", isFrozen(t, f), false)
}

func TestAnOldHandoverRevivesNoKeyThatWasRotatedOut(t *testing.T) {
	f := fleettest.Start(t, "")
	p := f.Puppet("gw-1", nil)
	f.HandOver()
	old := p.Sync().Proof.Handover
	var key string
	db := get(sqlstore.Open(t.Context(), filepath.Join(f.Options.Data, datadir.DatabaseFile)))(t)
	defer db.Close()
	rigtest.Must(t, db.Read(t.Context(), func(tx store.Tx) error {
		stored, err := tx.Authority()
		key = stored.SigningKey
		return err
	}))
	f.HandOver()

	intent := statement.Intent{Domain: get(f.Authority.Trust(t.Context(), admin))(t).Domain, Generation: 1000, Scope: statement.Scope{All: true}, Action: statement.None}
	p.Sync().Proof = protocol.Proof{Handover: old, Mark: get(statement.Sign(intent, get(authority.DecodeKey([]byte(key)))(t)))(t).Compact}
	p.Sync()
	same(t, "whether the fleet is frozen", isFrozen(t, f), false)
}

// follow checks in as a device does that takes only its own root key's handovers, and returns its trust.
func follow(t *testing.T, p *fleettest.Puppet, trust statement.Trust) statement.Trust {
	for {
		reply := get(p.Send(t.Context(), protocol.CheckIn{State: p.State(), Report: new(p.Report)}))(t)
		if len(reply.Deliveries) == 0 {
			return trust
		}
		for _, delivery := range reply.Deliveries {
			p.Heard = append(p.Heard, delivery.ID)
			signed := get(statement.Parse([]byte(delivery.Statement)))(t)
			if handover, ok := get(signed.Decode())(t).(statement.Handover); ok && handover.From == trust.Domain && signed.SignedBy(trust) {
				trust, p.Status.Epoch, p.Proof = handover.To, handover.To.Epoch, protocol.Proof{Handover: signed.Compact}
			}
		}
	}
}

func TestAFleetConvergesAfterARestoreAcrossAReplacedRootKey(t *testing.T) {
	for _, how := range []string{"proven", "claimed", "claimed, and signed with the old key first"} {
		t.Run(how, func(t *testing.T) {
			f, backup := fleettest.Start(t, ""), t.TempDir()
			p, trust := f.Puppet("gw-1", nil), get(f.Authority.Trust(t.Context(), admin))(t)
			get(datadir.Backup(t.Context(), f.Options.Options, backup))(t)
			next := authority.New("acme", authority.NewKey(), authority.NewKey())
			handOver := func(roots ...crypto.Signer) {
				draft := get(p.Fleet.Authority.DraftHandover(t.Context(), admin, fleet.DraftRequest{RootKeysFrom: string(get(authority.EncodeTrust(next.Trust))(t))}))(t)
				var signed fleet.SignedHandovers
				for _, root := range roots {
					signed.Statements = slices.Concat(signed.Statements, fleettest.SignHandovers(t, draft, root).Statements)
				}
				get(p.Fleet.Authority.CompleteHandover(t.Context(), admin, signed))(t)
				get(p.Fleet.Authority.CompleteHandover(t.Context(), admin, signed))(t) // As after a lost answer.
				trust = follow(t, p, trust)
			}
			if handOver(f.Root); how != "proven" {
				handOver(next.Root)
			}

			p.Fleet = restore(t, backup, "")
			if follow(t, p, trust); strings.HasSuffix(how, "first") {
				handOver(f.Root)
				same(t, "why the device stays", whyNot(t, p).Code, reason.ForeignDomain)
				handOver(next.Root)
			} else {
				handOver(f.Root, next.Root)
			}
			same(t, "the device's epoch", trust.Epoch, get(p.Fleet.Authority.Trust(t.Context(), admin))(t).Epoch)
			same(t, "whether the fleet is frozen", isFrozen(t, p.Fleet), false)
		})
	}
}

func TestADeviceWhoseHandoverCannotBeVerifiedGetsNoCampaignOfTheBackup(t *testing.T) {
	f, backup := fleettest.Start(t, ""), t.TempDir()
	p, old := f.Puppet("gw-1", nil), f.Launch("2.0", fleet.Spec{})
	get(datadir.Backup(t.Context(), f.Options.Options, backup))(t)
	f.Launch("3.0", fleet.Spec{})
	p.Sync().Reach(protocol.Confirmed, "3.0").Sync()
	oldRoot, next := f.Root, authority.New("acme", authority.NewKey(), authority.NewKey())
	draft := get(f.Authority.DraftHandover(t.Context(), admin, fleet.DraftRequest{RootKeysFrom: string(get(authority.EncodeTrust(next.Trust))(t))}))(t)
	get(f.Authority.CompleteHandover(t.Context(), admin, fleettest.SignHandovers(t, draft, oldRoot)))(t)
	f.Root = next.Root
	f.HandOver()
	get(f.Campaigns.Pause(t.Context(), admin, "release-3.0", fleet.Seen{}))(t)

	// It has no mark now, and its last handover is by a root key that the backup never knew.
	p.Sync().Fleet, p.Told = restore(t, backup, ""), nil
	draft = get(p.Sync().Fleet.Authority.DraftHandover(t.Context(), admin, fleet.DraftRequest{}))(t)
	ofBackup, ofDevice := fleettest.SignHandovers(t, draft, oldRoot).Statements[0], fleettest.SignHandovers(t, draft, next.Root).Statements[1]
	get(p.Fleet.Authority.CompleteHandover(t.Context(), admin, fleet.SignedHandovers{Statements: []string{ofBackup, ofDevice}}))(t)
	get(p.Fleet.Campaigns.Resume(t.Context(), admin, old.Name, fleet.ResumeRequest{}))(t)
	same(t, "desired", p.Sync().Status.Desired, nil)
}
