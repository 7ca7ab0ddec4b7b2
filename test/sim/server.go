package sim

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/service"
	"pawl/internal/fleet/store"
	"pawl/internal/fleet/store/memstore"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
	"pawl/test/sim/oracle"
)

// serverTick is coarser than a real server's, which would only slow the runs.
const serverTick = 10 * time.Second

var (
	background = context.Background()
	admin      = fleet.Operator{Name: "the operator", Role: fleet.Admin}
)

// server is the shipped fleet service on a store in memory. It decides nothing
// itself: it starts and ticks the service, and shows its answers to the checkers.
type server struct {
	*world
	*service.Service
	options    service.Options
	db, backup *memstore.Store
	// serials orders campaigns by name as they were launched, across restores.
	serials  map[string]int
	launched int
	// checkedAt is the count of writes at the last check.
	checkedAt uint64
}

func newServer(w *world) *server {
	s := &server{world: w, db: new(memstore.Store), serials: map[string]int{}}
	s.options = service.Options{AutoReconcile: w.oneIn(2), Now: w.wall, Tick: serverTick, Random: w}
	s.start()
	must(s.Authority.Bootstrap(background, func() (service.Keys, error) { return service.Keys{Trust: w.epochs[0], SigningKey: signingKey}, nil }))
	for _, r := range w.releases {
		info := fleet.BundleInfo{Version: r.version, SHA256: r.artifact.SHA256, ManifestHash: r.artifact.ManifestHash}
		must(s.Bundles.Register(background, admin, fleet.RemoteBundle{BundleInfo: info, URL: "https://cdn.example/" + r.version, Size: r.artifact.Size}))
	}
	list := "id\n"
	for range pick(w, 1, 1, 2) {
		b := w.addBoard()
		b.server, list = s, list+string(b.id)+"\n"
	}
	must(s.Devices.Import(background, admin, strings.NewReader(list)))
	s.tick()
	return s
}

// start replaces the server's process, and all that it had in memory.
func (s *server) start() { s.Service = must(service.New(background, s.db, nil, s.options)) }

func (s *server) tick() {
	must(0, s.Tick(background))
	s.changed()
	s.After(serverTick, s.tick)
}

// enrol takes every board's certificate as valid.
func (s *server) enrol(credential protocol.Credential, enrolment protocol.Enrolment) error {
	defer s.changed()
	return s.Links.Enrol(background, service.Application{Enrolment: enrolment, Credential: credential, Certified: true})
}

func (s *server) checkIn(credential protocol.Credential, in protocol.CheckIn) (*protocol.Reply, error) {
	defer s.changed()
	link, err := s.Links.Open(background, credential)
	if err != nil {
		return nil, err
	}
	reply, err := link.CheckIn(background, in)
	if reply != nil {
		s.noteReply(*reply)
	}
	return reply, err
}

// noteReply keeps what the service has signed, with the campaign that each intent is of.
func (s *server) noteReply(reply protocol.Reply) {
	if reply.Challenge != "" {
		s.count("challenge")
	}
	for _, delivery := range reply.Deliveries {
		l := s.statementOf(delivery.Statement)
		intent, isIntent := l.said.(statement.Intent)
		for _, c := range s.campaigns() {
			if isIntent && intent.Generation <= c.Generation+1 {
				l.campaign = s.serials[c.Name]
			}
		}
	}
}

// campaigns are newest first.
func (s *server) campaigns() []fleet.Campaign {
	return must(s.Campaigns.List(background, admin, fleet.CampaignQuery{})).Items
}

// changed follows whatever may have written: it checks the fleet's claims, and has the long polls look for news.
func (s *server) changed() {
	writes := s.Load().Writes
	if writes == s.checkedAt {
		return
	}
	s.checkedAt = writes
	s.checkClaims()
	s.wakePolls()
}

func (s *server) wakePolls() {
	for _, b := range s.boards {
		if b.link != nil {
			b.link.Wake()
		}
	}
}

func (s *server) checkClaims() {
	if freeze := must(s.Overview(background, admin)).Freeze; freeze != nil {
		s.boards[0].truth.Require(s.restored, oracle.InventedOutcome, "the fleet froze for a restore that never happened: %s", freeze.Text)
	}
	for _, c := range s.campaigns() {
		if c.Total.Succeeded == 0 {
			continue
		}
		for _, member := range must(s.Campaigns.Members(background, admin, c.Name, fleet.MemberQuery{Progress: rollout.Succeeded})).Items {
			b := s.boards[slices.IndexFunc(s.boards, func(b *board) bool { return b.id == member.Device.ID })]
			b.truth.Counted(s.releaseOf(cmp.Or(member.Bundle, c.Spec.Bundle)).version)
		}
	}
}

// restore is pawl-fleet restore, or else a database that went back unannounced,
// under a server that is started again or that runs on.
func (s *server) restore() {
	s.db.ReplaceWith(s.backup)
	switch s.random.IntN(4) {
	case 0:
		s.count("database goes back under a running server")
		return
	case 1:
	default:
		must(0, s.db.Write(background, store.MarkAsBackup(s.wall())))
	}
	s.start()
	s.wakePolls()
}
