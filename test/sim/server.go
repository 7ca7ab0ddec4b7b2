package sim

import (
	"cmp"
	"context"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/service"
	"pawl/internal/fleet/store"
	"pawl/internal/fleet/store/memstore"
	"pawl/internal/wire/protocol"
	"pawl/test/sim/oracle"
	"pawl/test/sim/scenario"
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
	// repairs numbers the campaigns that the devices have asked for, across restores.
	repairs int
	// previews are the campaigns that the operator has looked at, by name.
	previews map[string]plannedCampaign
	// down is set during an outage.
	down bool
}

func newServer(w *world, settings scenario.Fleet) *server {
	s := &server{world: w, db: new(memstore.Store), truth: oracle.NewFleet(w.fail, w.Now), previews: map[string]plannedCampaign{}}
	s.options = service.Options{AutoReconcile: settings.AutoReconcile, Now: w.wall, Tick: serverTick, Random: w.noise}
	s.start()
	must(s.Authority.Bootstrap(background, func() (service.Keys, error) { return service.Keys{Trust: w.epochs[0], SigningKey: signingKey}, nil }))
	for _, b := range w.boards {
		b.server = s
		s.truth.Built(b.ID, b.own(w.releases[0]).name().Board)
	}
	s.backUp()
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

// outage is a server that is stopped, and later continued or started again.
func (s *server) outage(step scenario.Outage) {
	length := cmp.Or(step.For, time.Minute)
	s.truth.Outage(length)
	s.down = true
	s.After(length, func() {
		if s.down = false; step.Restart {
			s.start()
		}
		s.logf("the server is back")
	})
}

func (s *server) backUp() {
	s.backup = new(memstore.Store)
	s.backup.ReplaceWith(s.db)
	s.truth.BackedUp()
}

// restore is pawl-fleet restore, or else a database that went back unannounced,
// under a server that is started again or that runs on.
func (s *server) restore(how scenario.Restore) {
	announced := !how.Unannounced && !how.Live
	s.db.ReplaceWith(s.backup)
	s.restored = true
	s.truth.Restored(announced)
	for _, b := range s.boards {
		b.truth.FleetForgot()
	}
	if s.view = (view{outdated: how.Live, checkedAt: s.Load().Writes}); s.outdated {
		return
	}
	if announced {
		must(0, s.db.Write(background, store.MarkAsBackup(s.wall())))
	}
	s.start()
	s.look()
	s.wakePolls()
}
