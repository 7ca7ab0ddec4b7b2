package service_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store/memstore"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// site is a fleet with a stick that goes back and forth. Its clock moves only when told.
type site struct {
	*fleettest.Fleet
	t     *testing.T
	stamp string
}

func newSite(t *testing.T) *site {
	t.Parallel()
	return &site{Fleet: fleettest.Synchronous(t, new(memstore.Store), 1), t: t}
}

func (s *site) now() time.Time { return s.Options.Service.Now() }

func (s *site) pass(d time.Duration) {
	s.Skip(d)
	rigtest.Must(s.t, s.Tick(s.t.Context()))
	rigtest.Must(s.t, s.Sweep(s.t.Context()))
}

func (s *site) launch(spec fleet.Spec) {
	spec.Name, spec.Selector = "two", "all"
	spec.Bundle = get(s.Bundles.Register(s.t.Context(), admin, fleet.RemoteBundle{
		URL: "https://cdn.test/2.0", Size: 3, BundleInfo: fleet.BundleInfo{SHA256: digest.Of([]byte("2.0")), Version: "2.0", Compatible: fleettest.Compatible},
	}))(s.t).SHA256
	get(s.Campaigns.Create(s.t.Context(), admin, spec))(s.t)
	s.pass(time.Second)
}

// export carries the stick to the puppets, and returns those that were given an intent.
func (s *site) export(puppets ...*fleettest.Puppet) (given []*fleettest.Puppet) {
	s.Skip(time.Second)
	s.stamp = get(s.Devices.Stamp(s.t.Context(), admin))(s.t).Text
	for _, export := range get(s.Devices.Export(s.t.Context(), admin, fleet.ExportRequest{Selector: "all"}))(s.t).Items {
		for _, p := range puppets {
			if p.Device != export.Device {
				continue
			}
			if rigtest.Must(s.t, p.Take(export.Deliveries)); export.NoIntent == nil {
				given = append(given, p)
			}
		}
	}
	return given
}

// file is the report of a puppet whose clock is at its epoch.
func (s *site) file(p *fleettest.Puppet) []byte { return s.fileAt(p, time.Unix(0, 0)) }

func (s *site) fileAt(p *fleettest.Puppet, clock time.Time) []byte {
	return get(protocol.ReportFile{Made: clock, Stamp: s.stamp, Report: p.Report}.Sign(p.Credential, s.EnrolmentToken))(s.t)
}

func (s *site) device(id statement.DeviceID) fleet.DeviceDetail {
	return get(s.Devices.Get(s.t.Context(), admin, id))(s.t)
}

// bring also checks that a file changes nothing unless its receipt says so.
func (s *site) bring(what string, file []byte, want fleet.ReportResult) {
	s.t.Helper()
	s.Skip(time.Second)
	contents := func() []any {
		devices := get(s.Devices.List(s.t.Context(), admin, fleet.DeviceQuery{}))(s.t)
		return []any{devices, get(s.Audit(s.t.Context(), admin, fleet.AuditQuery{}))(s.t), get(s.Queue.List(s.t.Context(), admin, fleet.QueueQuery{}))(s.t)}
	}
	before := contents()
	receipt, err := s.Devices.TakeReport(s.t.Context(), admin, bytes.NewReader(file))
	if reason.Is(err, reason.BadReport) {
		receipt.Result, err = fleet.ReportRefused, nil
	}
	rigtest.Must(s.t, err)
	same(s.t, what+": "+receipt.Text, receipt.Result, want)
	if want != fleet.ReportTaken && want != fleet.ReportPending {
		same(s.t, "the fleet after "+what, contents(), before)
	}
}

// offline makes a device that has never had a link.
func (s *site) offline(id statement.DeviceID) *fleettest.Puppet {
	p := s.NewPuppet(id, nil)
	s.bring("the first report", s.file(p), fleet.ReportTaken)
	return p
}

func TestOnlyANewReportFileChangesAnything(t *testing.T) {
	s := newSite(t)
	p := s.offline("gw-1")
	s.launch(fleet.Spec{Waves: []int{100}})
	s.export(p)
	written := s.file(p.Reach(protocol.Written, "2.0"))
	confirmed := s.file(p.Reach(protocol.Confirmed, "2.0"))
	for i := range len(confirmed) - len("\n") {
		altered := bytes.Clone(confirmed)
		altered[i] ^= 0x20
		if _, err := protocol.ParseReportFile(altered); err == nil {
			t.Fatalf("a change of byte %d goes unnoticed: %s", i, altered)
		}
	}
	s.bring("an altered report", bytes.ReplaceAll(confirmed, []byte(`"2.0"`), []byte(`"3.0"`)), fleet.ReportRefused)
	s.bring("half a report", confirmed[:len(confirmed)/2], fleet.ReportRefused)
	s.bring("the report", confirmed, fleet.ReportTaken)
	same(t, "the campaign", s.Show("two").State, rollout.Completed)
	s.export(p)
	s.bring("a replay", confirmed, fleet.ReportRepeated)
	s.bring("an earlier report", written, fleet.ReportOld)

	late := s.file(p)
	s.Skip(time.Second)
	rigtest.Must(t, p.Enrol(""))
	p.Sync()
	s.bring("a report from before a check-in", late, fleet.ReportRepeated)
	p.Doubt("calibrate").Sync()
	s.bring("a report that a check-in has overtaken", late, fleet.ReportOld)
}

func TestAReportFileHoldsNoSecretAndOpensNothing(t *testing.T) {
	s := newSite(t)
	p := s.offline("gw-1")
	file := string(s.file(p))
	for _, secret := range []string{p.Secret, string(p.Hash()), s.EnrolmentToken, string(digest.Of([]byte(s.EnrolmentToken)))} {
		same(t, "whether the file has "+secret, strings.Contains(file, secret), false)
	}
	s.launch(fleet.Spec{Waves: []int{100}})
	bundle := s.export(p)[0].Status.Desired.Artifact.SHA256
	pass := protocol.Credential{Device: p.Device, Secret: protocol.Pass(p.ReportKey().Hash(), bundle)}
	same(t, "a pass made from the file", fleettest.Refusal(s.Links.Bundle(t.Context(), pass, bundle)), reason.NotEnrolled)
	same(t, "the key as a secret", fleettest.Refusal(s.Links.Open(t.Context(), protocol.Credential{Device: p.Device, Secret: string(p.ReportKey())})), reason.NotEnrolled)
}

func TestTheHashOfASecretCannotSignOnceTheKeyIsKnown(t *testing.T) {
	s := newSite(t)
	checkedIn, onlyEnrolled := s.Puppet("gw-1", nil), s.offline("gw-2")
	for _, p := range []*fleettest.Puppet{checkedIn, onlyEnrolled} {
		private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
		forged := protocol.ReportFile{Key: protocol.ReportKey(hex.EncodeToString(private[ed25519.SeedSize:])), Report: p.Doubt("calibrate").Report}
		for _, stored := range []digest.SHA256{p.Hash(), p.ReportKey().Hash()} {
			forged.BySecret = forged.Voucher(stored)
			signed := get(json.Marshal(forged))(t)
			s.bring("a forgery", fmt.Appendf(nil, `%s%s,"signature":"%x"}`, protocol.ReportPrefix, signed, ed25519.Sign(private, signed)), fleet.ReportRefused)
		}
		s.bring("the device's own", s.file(p), fleet.ReportTaken)
	}
}

func TestWhoMayEnrolByFile(t *testing.T) {
	s := newSite(t)
	token := s.EnrolmentToken
	get(s.Devices.Import(t.Context(), admin, strings.NewReader("id\nlisted\n")))(t)
	admit := func(p *fleettest.Puppet) {
		get(s.Queue.Admit(t.Context(), admin, p.Device, fleet.Claim{Fingerprint: protocol.Fingerprint(p.ReportKey().Hash())}))(t)
	}
	listed := s.NewPuppet("listed", nil)
	for _, s.EnrolmentToken = range []string{"", "made up", s.AdminToken} {
		s.bring("a stranger", s.file(s.NewPuppet("stranger", nil)), fleet.ReportRefused)
		s.bring("a listed device with no token", s.file(listed), fleet.ReportPending)
	}
	same(t, "its claims", len(s.device("listed").Queue), 1)
	admit(listed)
	s.bring("the admitted device", s.file(listed), fleet.ReportTaken)

	// It loses everything, and makes a new secret.
	s.launch(fleet.Spec{Waves: []int{100}})
	anew := s.NewPuppet("listed", nil)
	anew.Secret, anew.Proof = strings.Repeat("b", 64), s.export(listed)[0].Proof
	anew.Status.Campaign.ID, anew.Log.ID, s.stamp = "another", "another", ""
	s.bring("another key with a statement from the stick", s.file(anew), fleet.ReportRefused)
	s.EnrolmentToken = token
	s.bring("another key with the token", s.file(anew), fleet.ReportPending)
	admit(anew)
	s.bring("the admitted key", s.file(anew), fleet.ReportTaken)

	// A link needs no second enrolment, nor a token that is still valid.
	get(s.Tokens.Revoke(t.Context(), admin, "factory"))(t)
	rigtest.Must(t, anew.Enrol(token))
	same(t, "the fingerprint", s.device(anew.Sync().Device).Fingerprint, protocol.Fingerprint(anew.Hash()))
	s.bring("a stranger with a revoked token", s.file(s.NewPuppet("stranger", nil)), fleet.ReportRefused)
}

func TestReportFilesOfRetiredAndRevokedDevicesAndFromReaders(t *testing.T) {
	s := newSite(t)
	p := s.offline("gw-1")
	reader := fleet.Operator{Name: "reader", Role: fleet.Read}
	same(t, "a reader's report", fleettest.Refusal(s.Devices.TakeReport(t.Context(), reader, bytes.NewReader(s.file(p)))), reason.Forbidden)
	same(t, "a reader's export", fleettest.Refusal(s.Devices.Export(t.Context(), reader, fleet.ExportRequest{Selector: "all"})), reason.Forbidden)
	same(t, "a reader's stamp", fleettest.Refusal(s.Devices.Stamp(t.Context(), reader)), reason.Forbidden)
	get(s.Devices.Change(t.Context(), admin, fleet.DeviceChange{Devices: []statement.DeviceID{"gw-1"}, Retired: new(true)}))(t)
	s.bring("a retired device", s.file(p.Doubt("one")), fleet.ReportTaken)
	same(t, "its condition", s.device("gw-1").Condition, rollout.ConditionRetired)
	get(s.Devices.Revoke(t.Context(), admin, "gw-1", fleet.RevokeRequest{}))(t)
	s.bring("a revoked device", s.file(p.Doubt("two")), fleet.ReportRefused)
}

func TestAStampStandsInForTheChallenge(t *testing.T) {
	s := newSite(t)
	p := s.offline("gw-1")
	s.export(p)
	early := p.Status
	beforeTheLoss := s.file(p.Doubt("calibrate"))
	s.bring("a report", beforeTheLoss, fleet.ReportTaken)

	p.Status = early
	s.bring("older records under the old stamp", s.fileAt(p, s.now()), fleet.ReportOld)
	s.stamp = protocol.StampPrefix + s.now().Add(time.Millisecond).Format(time.RFC3339Nano) + " 00"
	s.bring("under a stamp that is made up", s.file(p), fleet.ReportOld)
	s.export(p)
	s.bring("under a new stamp", s.file(p), fleet.ReportTaken)
	same(t, "the condition", s.device("gw-1").Condition, rollout.ConditionLostState)
	s.bring("a replay with the higher numbers", beforeTheLoss, fleet.ReportOld)
	s.export(p)
	s.bring("its next report", s.file(p.Doubt("calibrate")), fleet.ReportTaken)
}

func TestALogThatGoesOnDatesALostRecord(t *testing.T) {
	s := newSite(t)
	p := s.offline("gw-1")
	old := s.file(p)
	p.Status.Campaign, p.Status.Reconciling, p.Status.Nonce = protocol.Revision{ID: "another"}, true, new(statement.Nonce("nonce"))
	p.Note(reason.Deferred, reason.Reconciling.Because("the record is lost"))
	s.bring("the loss", s.file(p), fleet.ReportTaken)
	same(t, "the condition", s.device("gw-1").Condition, rollout.ConditionLostState)
	s.bring("a report of the lost record", old, fleet.ReportOld)
}

func TestWeeksOnAStickAreNoSilenceAndNoSoak(t *testing.T) {
	const weeks = 21 * 24 * time.Hour
	for name, hasClock := range map[string]bool{"by its stamp": false, "by its clock": true} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			puppets := []*fleettest.Puppet{s.offline("gw-1"), s.offline("gw-2")}
			s.launch(fleet.Spec{Waves: []int{50, 100}, SoakSeconds: 3600})
			p := s.export(puppets...)[0]
			s.bring("a written slot", s.file(p.Reach(protocol.Written, "2.0")), fleet.ReportTaken)
			made := s.now().Add(time.Minute)
			confirmed := s.fileAt(p.Reach(protocol.Confirmed, "2.0"), made)
			p.Note(reason.Noted, reason.InstallFinished.Because("a little later"))
			soonAfter := s.fileAt(p, made.Add(time.Minute))
			for range 10 {
				s.pass(weeks / 10)
			}
			same(t, "the condition", s.device(p.Device).Condition, rollout.ConditionUpdating)
			same(t, "the needs", len(get(s.Overview(t.Context(), admin))(t).Needs), 0)

			s.bring("the result", confirmed, fleet.ReportTaken)
			same(t, "the last contact", s.device(p.Device).SeenAt, made)
			s.pass(time.Hour)
			s.bring("a report from before the soak's end", soonAfter, fleet.ReportTaken)
			same(t, "whether the next wave is shut", s.Show("two").Waves[1].OpenedAt.IsZero(), true)
			if hasClock {
				s.bring("a report from after it", s.fileAt(p, s.now()), fleet.ReportTaken)
			} else {
				s.export(p)
				s.bring("a report from after it", s.file(p), fleet.ReportTaken)
			}
			s.pass(time.Second)
			same(t, "whether the next wave is shut", s.Show("two").Waves[1].OpenedAt.IsZero(), false)
		})
	}
}

func TestAnExportPagesAndKeepsToTheLimitInFlight(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f, list := fleettest.Start(t, database), "id\n"
		for i := range 250 {
			list += fmt.Sprintf("gw-%03d\n", i)
		}
		get(f.Devices.Import(t.Context(), admin, strings.NewReader(list)))(t)
		f.Launch("2.0", fleet.Spec{MaxInFlight: 210})
		first := get(f.Devices.Export(t.Context(), admin, fleet.ExportRequest{Selector: "all"}))(t)
		second := get(f.Devices.Export(t.Context(), admin, fleet.ExportRequest{Selector: "all", After: first.Next}))(t)
		exports := slices.Concat(first.Items, second.Items)
		same(t, "the devices, and what follows", []any{len(exports), second.Next}, []any{250, ""})
		given := slices.DeleteFunc(exports, func(export fleet.Export) bool { return export.NoIntent != nil })
		same(t, "those with an intent", len(given), 210)

		p := f.NewPuppet(given[209].Device, nil)
		rigtest.Must(t, p.Take(given[209].Deliveries))
		file := get(protocol.ReportFile{Report: p.Report}.Sign(p.Credential, f.EnrolmentToken))(t)
		same(t, "its report", get(f.Devices.TakeReport(t.Context(), admin, bytes.NewReader(file)))(t).Result, fleet.ReportTaken)
		same(t, "the freeze", get(f.Overview(t.Context(), admin))(t).Freeze == nil, true)
	})
}
