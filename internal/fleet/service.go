// Package fleet is the campaign authority: one Service that the API, the
// console and devices all go through. It is the shell around package rollout:
// it loads, lets that decide, commits, and only then answers.
//
// Where a campaign is named by a string, that is its id or its name. A bundle
// is named by its SHA-256, a unique prefix of it, or a unique name or version.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"pawl/internal/fleet/store"
	"pawl/internal/platform/durable"
	"pawl/internal/wire/reason"
)

// DatabaseFile is the name of the SQLite database in a data directory.
const DatabaseFile = "fleet.db"

// DefaultMaxBundleBytes bounds an upload.
const DefaultMaxBundleBytes = 16 << 30

// Options configure a Service. Only Data is required.
type Options struct {
	// Data is the directory for bundles and, unless Database is set, the SQLite database.
	Data string
	// Database is a PostgreSQL URL.
	Database string
	// AutoReconcile restores a lost ordering without an operator. A lost ledger always takes one.
	AutoReconcile  bool
	MaxBundleBytes int64

	Logger *slog.Logger
	// Now replaces the system's clock, and Tick the second between two looks at it.
	Now  func() time.Time
	Tick time.Duration
}

// Service is one replica of a fleet. It is safe for concurrent use, and its errors
// are reasons (see internal/wire/reason/codes_fleet.go).
type Service struct {
	options Options
	store   *store.Store
	replica *replica
	shelf   *shelf

	// writing spares a write the reload of what the one before has just committed.
	writing sync.Mutex
	reports *batcher[*reportJob]
	loads   *batcher[*loadJob]

	signIns, enrolments *gate
	pulse               *pulse

	draining context.Context
	drain    context.CancelFunc
	stop     context.CancelFunc
	workers  sync.WaitGroup
}

// Open starts a replica. An empty database needs Found or Rebuild before it is of use.
func Open(ctx context.Context, options Options) (*Service, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	options.MaxBundleBytes = cmp.Or(options.MaxBundleBytes, DefaultMaxBundleBytes)
	options.Tick = cmp.Or(options.Tick, time.Second)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	if options.Now == nil {
		options.Now = time.Now
	}
	if err := (durable.OS{}).MkdirAll(filepath.Join(options.Data, bundleDir)); err != nil {
		return nil, reason.BadConfig.Because("the data directory: %v", err).Then("choose another directory")
	}
	db, err := store.Open(ctx, options.address())
	if err != nil {
		return nil, err
	}
	s := &Service{options: options, store: db, shelf: newShelf(options.Data, db), signIns: newGate(), enrolments: newGate(), pulse: newPulse()}
	s.replica = newReplica(s.pulse.beat)
	s.reports, s.loads = newBatcher(s.takeReports), newBatcher(s.loadPositions)
	if err := s.freezeIfBackup(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	s.draining, s.drain = context.WithCancel(context.Background())
	running, stop := context.WithCancel(context.Background())
	s.stop = stop
	for _, work := range []func(context.Context){s.reports.run, s.loads.run, s.pulse.run, s.follow, s.keepUp} {
		s.workers.Go(func() { work(running) })
	}
	return s, nil
}

func (o Options) check() error {
	switch {
	case o.Data == "":
		return reason.Usage.Because("the data directory is not named")
	case o.Database != "" && !store.IsPostgres(o.Database):
		return reason.Usage.Because("the database must be a URL that starts with postgres://").Then("leave it out to use SQLite in the data directory")
	}
	return nil
}

func (o Options) address() string { return cmp.Or(o.Database, filepath.Join(o.Data, DatabaseFile)) }

// Drain ends every wait, so that a server can shut down. All else goes on until Close.
func (s *Service) Drain() {
	s.drain()
	s.replica.wakeAll()
}

// Draining ends at Drain.
func (s *Service) Draining() context.Context { return s.draining }

// Close saves who has been seen, and closes the database.
func (s *Service) Close() error {
	s.Drain()
	s.stop()
	s.workers.Wait()
	return errors.Join(s.saveSeen(context.Background()), s.store.Close())
}

// Changed returns a channel that is closed at the next change on any replica.
// Take it before reading a view. It fires at most a few times a second.
func (s *Service) Changed() <-chan struct{} { return s.pulse.next() }

// Check reports whether the database answers.
func (s *Service) Check(ctx context.Context) error {
	return s.read(ctx, func(view) error { return nil })
}

// Load is what a replica is busy with.
type Load struct {
	// Waiting counts the long polls that it holds.
	Waiting int
	// Reads and Writes count its database transactions.
	Reads, Writes uint64
}

// Load reads no database.
func (s *Service) Load() Load {
	reads, writes := s.store.Transactions()
	return Load{Waiting: int(s.replica.waiting.Load()), Reads: reads, Writes: writes}
}

func (s *Service) now() time.Time { return s.options.Now().UTC().Truncate(time.Millisecond) }

// StatusOf is the HTTP status of a refusal with this code.
func StatusOf(code reason.Code) int {
	switch code {
	case reason.BadRequest, reason.BadDeviceList, reason.BadField, reason.BadTrust:
		return http.StatusBadRequest
	case reason.Unauthenticated, reason.NotEnrolled:
		return http.StatusUnauthorized
	case reason.Forbidden, reason.EnrolmentPending, reason.DeviceRevoked:
		return http.StatusForbidden
	case reason.NotFound:
		return http.StatusNotFound
	case reason.WrongState, reason.NameTaken, reason.FleetFrozen:
		return http.StatusConflict
	case reason.TooLarge:
		return http.StatusRequestEntityTooLarge
	case reason.TooManyAttempts:
		return http.StatusTooManyRequests
	case reason.BadDatabase:
		return http.StatusServiceUnavailable
	default:
		return http.StatusInternalServerError
	}
}
