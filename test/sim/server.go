package sim

import (
	"context"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/service"
	"pawl/internal/fleet/store"
	"pawl/internal/fleet/store/memstore"
	"pawl/internal/wire/protocol"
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
	truth      *oracle.Fleet
	view
	// launched numbers the campaigns, across restores.
	launched int
	// habits are what the operator of a rollout does in the storm.
	habits []func()
	// down is set during an outage.
	down bool
}

func newServer(w *world) *server {
	s := &server{world: w, db: new(memstore.Store), truth: oracle.NewFleet(w.fail, w.Now)}
	s.options = service.Options{AutoReconcile: w.oneIn(2), Now: w.wall, Tick: serverTick, Random: w}
	s.start()
	must(s.Authority.Bootstrap(background, func() (service.Keys, error) { return service.Keys{Trust: w.epochs[0], SigningKey: signingKey}, nil }))
	s.drawFleet()
	s.drawHabits()
	s.tick()
	return s
}

// start replaces the server's process, and all that it had in memory.
func (s *server) start() { s.Service = must(service.New(background, s.db, nil, s.options)) }

func (s *server) tick() {
	if !s.down {
		must(0, s.Tick(background))
		s.changed()
	}
	s.After(serverTick, s.tick)
}

// enrol takes every board's certificate as valid.
func (s *server) enrol(credential protocol.Credential, enrolment protocol.Enrolment) error {
	defer s.changed()
	return s.Links.Enrol(background, service.Application{Enrolment: enrolment, Credential: credential, Certified: true})
}

func (s *server) checkIn(credential protocol.Credential, in protocol.CheckIn) (reply *protocol.Reply, err error) {
	link, err := s.Links.Open(background, credential)
	if err == nil {
		reply, err = link.CheckIn(background, in)
	}
	if reply == nil {
		s.changed()
	} else {
		s.noteExchange(credential.Device, in.Report, *reply)
	}
	return reply, err
}

func (s *server) wakePolls() {
	for _, b := range s.boards {
		if b.link != nil {
			b.link.Wake()
		}
	}
}

// outage is a server that is stopped, and later continued or started again. Its operator waits.
func (s *server) outage() {
	length := time.Minute + s.upTo(4*time.Minute)
	s.count("server outage")
	s.truth.Outage(length)
	s.down = true
	s.director.Sleep(length)
	if s.down = false; s.oneIn(2) {
		s.start()
	}
	s.logf("the server is back")
}

func (s *server) backUp() {
	s.logf("the operator makes a backup")
	s.backup = new(memstore.Store)
	s.backup.ReplaceWith(s.db)
	s.truth.BackedUp()
}

// restore is pawl-fleet restore, or else a database that went back unannounced,
// under a server that is started again or that runs on.
func (s *server) restore() {
	s.db.ReplaceWith(s.backup)
	how := s.random.IntN(4)
	announced := how > 1
	s.truth.Restored(announced)
	s.view = view{outdated: how == 0, checkedAt: s.Load().Writes}
	if s.outdated {
		s.count("database goes back under a running server")
		return
	}
	if s.logf("the restore is announced: %t", announced); announced {
		must(0, s.db.Write(background, store.MarkAsBackup(s.wall())))
	}
	s.start()
	s.look()
	s.wakePolls()
}
