package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
	"pawl/test/sim/oracle"
)

// server is a SIMULATED fleet server: the shipped decisions of package rollout,
// with memory in place of package fleet's database and transactions.
type server struct {
	*world
	database
	// lenient is the policy of reconciling a lost ordering without an operator.
	lenient bool
	backup  database
	// serials orders campaigns by name as they were launched, across restores.
	serials map[string]int
}

// database is all that a restore takes back in time.
type database struct {
	fleet rollout.FleetState
	rows  map[statement.DeviceID]*row
	// issued holds the digests of reconcile statements.
	issued map[digest.SHA256]bool
}

type row struct {
	rollout.Device
	targets map[rollout.ID]rollout.Member
}

func (r *row) target() rollout.Member { return r.targets[r.Campaign] }

func (d database) clone() database {
	clone := database{fleet: d.fleet, rows: map[statement.DeviceID]*row{}, issued: maps.Clone(d.issued)}
	clone.fleet.Campaigns = nil
	for _, c := range d.fleet.Campaigns {
		clone.fleet.Campaigns = append(clone.fleet.Campaigns, c.Clone())
	}
	for id, r := range d.rows {
		copied := &row{r.Device, maps.Clone(r.targets)}
		copied.Claims, copied.Commands.Resolutions = slices.Clone(r.Claims), slices.Clone(r.Commands.Resolutions)
		clone.rows[id] = copied
	}
	return clone
}

func newServer(w *world) *server {
	s := &server{world: w, lenient: w.oneIn(2), serials: map[string]int{}}
	s.fleet.Trust, s.fleet.Bundles = w.epochs[0], map[digest.SHA256]rollout.Bundle{}
	s.rows, s.issued = map[statement.DeviceID]*row{}, map[digest.SHA256]bool{}
	for _, r := range w.releases {
		s.fleet.Bundles[r.artifact.SHA256] = rollout.Bundle{Artifact: r.artifact, Version: r.version}
	}
	for range pick(w, 1, 1, 2) {
		b := w.addBoard()
		b.server, s.rows[b.id] = s, &row{*rollout.NewDevice(b.id), map[rollout.ID]rollout.Member{}}
	}
	return s
}

// enrol takes every board's certificate as valid.
func (s *server) enrol(credential protocol.Credential, enrolment protocol.Enrolment) error {
	r := s.rows[credential.Device]
	s.examine(r, enrolment.Proof)
	_, refusal := r.Enrol(rollout.Applicant{Credential: credential.Hash(), Voucher: "a client certificate"}, s.wall())
	s.settle()
	return refusal
}

func (s *server) checkIn(credential protocol.Credential, in protocol.CheckIn) (protocol.Reply, error) {
	r := s.rows[credential.Device]
	if err := r.CheckCredential(credential.Hash()); err != nil {
		return protocol.Reply{}, err
	}
	if in.Report != nil {
		must(0, rollout.CheckReport(r.ID, in.Report))
		result := s.fleet.ApplyReport(&r.Device, in.State, *in.Report, fmt.Sprint(s.random.Uint64()), s.wall())
		if result.Challenged {
			s.count("challenge")
			return protocol.Reply{Challenge: r.Challenge}, nil
		}
		if result.NewProof {
			s.fleet.ApplyFinding(&r.Device, r.targets, s.examine(r, in.Report.Proof))
		}
		s.settle()
	}
	reply := protocol.Reply{Cursor: r.Cursor, Resend: in.State != r.ReportID || s.unheard(r)}
	if !reply.Resend {
		for _, saying := range s.news(r) {
			reply.Deliveries = append(reply.Deliveries, protocol.Delivery{ID: saying.ID, Statement: s.seal(saying).compact, Location: saying.Location})
		}
	}
	return reply, nil
}

func (s *server) unheard(r *row) bool {
	return s.fleet.Freeze != nil && !r.LastFreezeHeard.Equal(s.fleet.Freeze.Since)
}

func (s *server) news(r *row) []rollout.Message {
	return s.fleet.UnheardMessages(s.fleet.Position(&r.Device, r.target()))
}

// seal signs a saying, unless that was done before.
func (s *server) seal(saying rollout.Message) *letter {
	sum := digest.Of(saying.Payload)
	if i := slices.IndexFunc(s.letters, func(l *letter) bool { return l.compact == saying.Signed || l.digest == sum }); i >= 0 {
		s.letters[i].campaign = s.serialOf(s.letters[i].said)
		return s.letters[i]
	}
	l := s.signPayload(saying.Kind, saying.Payload)
	l.said = must(must(statement.Parse([]byte(l.compact))).Decode())
	l.campaign = s.serialOf(l.said)
	return l
}

func (s *server) serialOf(said statement.Statement) int {
	if intent, ok := said.(statement.Intent); ok {
		return s.serials[s.fleet.Owner(intent.Epoch, intent.Generation).Spec.Name]
	}
	return 0
}

func (s *server) examine(r *row, proof protocol.Proof) rollout.Finding {
	attested := s.fleet.VerifyProof(proof)
	finding := s.fleet.CompareProof(attested, r.targets[attested.Campaign], s.issued[attested.Digest])
	if s.fleet.RequiresFreeze(finding) {
		s.count("restore proven")
		s.boards[0].truth.Require(s.restored, oracle.InventedOutcome, "%s proves a restore that never happened", finding.Ahead)
		s.freeze(s.fleet.FrozenByProof(finding, r.ID, s.wall()))
	}
	return finding
}

func (s *server) freeze(frozen rollout.AuthorityState) {
	s.fleet.AuthorityState = frozen
	for _, c := range s.fleet.Campaigns {
		_ = c.Pause("the database went back in time") // One that has ended needs no pause.
	}
}

// settle draws the consequences of a change, and ends the long polls that have news.
func (s *server) settle() {
	for moved := true; moved; {
		moved = false
		for _, b := range s.boards {
			s.reconsider(b, s.rows[b.id])
		}
		for _, c := range s.fleet.Campaigns {
			moved = c.Step(s.tallies(c), s.wall()) || moved
		}
	}
	for _, b := range s.boards {
		if r := s.rows[b.id]; s.unheard(r) || len(s.news(r)) > 0 {
			b.link.changed()
		}
	}
}

func (s *server) reconsider(b *board, r *row) {
	s.fleet.Rematch(&r.Device, r.targets)
	for _, c := range s.fleet.Campaigns {
		target, member := r.targets[c.ID]
		if !member {
			continue
		}
		switch opens := target.Progress == rollout.Pending && target.Wave <= c.OpenWave(); {
		case opens && r.Floor < c.ID:
			target = r.Release(target)
		case opens:
			target.Progress = rollout.Dropped
		}
		if pinned := s.fleet.PinFor(target); pinned != nil {
			*c = *pinned
		}
		if r.targets[c.ID] = s.fleet.UpdateProgress(&r.Device, target); r.targets[c.ID].Progress == rollout.Succeeded {
			b.truth.Counted(s.releaseFor(c, target).version)
		}
	}
	s.fleet.ReconcileByPolicy(&r.Device, r.target(), s.lenient)
	if order := r.Commands.Reconcile; order != nil {
		s.issued[digest.Of(rollout.Payload(*order))] = true
	}
}

func (s *server) releaseFor(c *rollout.Campaign, target rollout.Member) *release {
	return s.releaseOf(cmp.Or(target.Bundle, c.Spec.Bundle))
}

func (s *server) tallies(c *rollout.Campaign) rollout.Tallies {
	tallies := rollout.Tallies{}
	for _, r := range s.rows {
		if target, member := r.targets[c.ID]; member {
			if tallies[target.Wave] == nil {
				tallies[target.Wave] = rollout.Counts{}
			}
			tallies[target.Wave][target.Progress]++
		}
	}
	return tallies
}
