// Package service is the one way into a fleet, for the API, the console and devices
// alike. It is the shell around package rollout: it loads, lets that decide, commits,
// and only then answers. Its errors are reasons (see wire/reason/codes_fleet.go).
package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"pawl/internal/fleet/identity"
	"pawl/internal/fleet/store"
)

// Options configure a Service. All are optional.
type Options struct {
	// AutoReconcile restores a lost ordering without an operator. A lost ledger always takes one.
	AutoReconcile bool
	Logger        *slog.Logger
	// Now replaces the system's clock, and Tick the second between two looks at it.
	Now  func() time.Time
	Tick time.Duration
	// OutageAfter is how long no replica may have ticked before that counts as an outage. Default: three ticks, and at least three seconds.
	OutageAfter time.Duration
	// Random replaces the system's source of keys, secrets and nonces. It must not fail.
	Random io.Reader
	// Disk is nil unless the database is a file.
	Disk    Disk
	Hawkbit HawkbitOptions
	Keyring KeyringOptions
	// Identity is nil unless people or pipelines come from an OpenID Connect provider.
	Identity *identity.Providers
}

// Service is one replica of a fleet, by subject.
type Service struct {
	Authority Authority
	Bundles   Bundles
	Campaigns Campaigns
	Devices   Devices
	Hawkbit   Hawkbit
	History   History
	Links     Links
	Queue     Queue
	Effects   Effects
	Sessions  Sessions
	Tokens    Tokens
	Webhooks  Webhooks

	*core
	upkeep  upkeep
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// core is what the subjects share.
type core struct {
	options Options
	store   store.Store
	bundles BundleStore
	replica *replica

	// turns also spares a write the reload of what the one before has just committed.
	turns                     turns
	operatorReads, otherReads *semaphore.Weighted
	health                    health

	// These do a job at once, or in a batch after Start.
	saveReport     func(context.Context, *reportJob) error
	saveAssignment func(context.Context, *answering) error
	decide         func(context.Context, *answering) error
	loadDevice     func(context.Context, *loadJob) error

	signIns, enrolments *authLimiter
	refusals            *refusalLimiter
	notifier            *changeNotifier
	eventsAdded         chan struct{}

	draining context.Context
	drain    context.CancelFunc
}

// New returns a synchronous service: it starts no goroutine, each call has done all its work when it
// returns, and time passes only in Tick. Calls must come one at a time, unless Start is called first.
// An empty store needs Authority.Bootstrap or Authority.Rebuild before it is of use.
func New(ctx context.Context, db store.Store, bundles BundleStore, options Options) (*Service, error) {
	options.Tick = cmp.Or(options.Tick, time.Second)
	options.OutageAfter = cmp.Or(options.OutageAfter, 3*max(options.Tick, time.Second))
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	options.Random = cmp.Or(options.Random, rand.Reader)
	if options.Now == nil {
		options.Now = time.Now
	}
	c := &core{options: options, store: db, bundles: bundles, signIns: newAuthLimiter(), enrolments: newAuthLimiter(), notifier: newChangeNotifier()}
	c.refusals, c.eventsAdded = newRefusalLimiter(), make(chan struct{}, 1)
	c.operatorReads, c.otherReads = semaphore.NewWeighted(maxOperatorReads), semaphore.NewWeighted(maxOtherReads)
	c.replica = newReplica(options.Now, c.notifier.notify)
	c.saveReport, c.loadDevice = unbatched(c.saveReports), unbatched(c.loadDevices)
	c.saveAssignment, c.decide = unbatched(c.saveAssignments), unbatched(c.decideAll)
	if err := c.freezeIfBackup(ctx); err != nil {
		return nil, err
	}
	c.draining, c.drain = context.WithCancel(context.Background())
	return &Service{
		Authority: Authority{c}, Bundles: Bundles{c}, Campaigns: Campaigns{c}, Devices: Devices{c},
		Links: Links{c}, Queue: Queue{c}, Effects: Effects{c}, Sessions: Sessions{c}, Tokens: Tokens{c}, History: History{c}, Webhooks: Webhooks{c}, Hawkbit: Hawkbit{c},
		core: c, upkeep: upkeep{startedAt: c.now(), seenSavedAt: c.now()}, stop: func() {},
	}, nil
}

func unbatched[Job any](do func(context.Context, []Job) error) func(context.Context, Job) error {
	return func(ctx context.Context, job Job) error { return do(ctx, []Job{job}) }
}

// Start makes the service a server's, safe for concurrent use: from now on devices
// share transactions, and it ticks, follows other replicas and watches its own health.
func (s *Service) Start() {
	reports, loads := newBatcher(maxBatch, s.saveReports), newBatcher(maxBatch, s.loadDevices)
	s.saveReport, s.loadDevice = reports.submit, loads.submit
	assignments, decisions := newBatcher(maxAssignments, s.saveAssignments), newBatcher(maxBatch, s.decideAll)
	s.saveAssignment, s.decide = assignments.submit, decisions.submit
	running, stop := context.WithCancel(context.Background())
	s.stop = stop
	for range runtime.GOMAXPROCS(0) {
		s.workers.Go(func() { decisions.run(running) })
	}
	for _, work := range []func(context.Context){reports.run, loads.run, assignments.run, s.notifier.run, s.follow, s.keepTicking, s.keepSweeping, s.keepDelivering} {
		s.workers.Go(func() { work(running) })
	}
	s.watchWrites(running)
}

// Drain ends every wait, so that a server can shut down. All else goes on until Close.
func (s *Service) Drain() {
	s.drain()
	s.replica.wakeAll()
}

// Draining ends at Drain.
func (s *Service) Draining() context.Context { return s.draining }

// Close saves who has been seen, and closes the store.
func (s *Service) Close() error {
	s.Drain()
	s.stop()
	s.workers.Wait()
	return errors.Join(s.saveSeen(context.Background()), s.store.Close())
}

// Changed returns a channel that is closed at the next change on any replica, after Start.
// Take it before reading a view. It fires at most a few times a second.
func (s *Service) Changed() <-chan struct{} { return s.notifier.next() }

// Load is what a replica is busy with.
type Load struct {
	// Waiting counts the long polls that it holds.
	Waiting int
	// Reads and Writes count its database transactions.
	Reads, Writes uint64
	// CanWrite is false while it gives out no install, because its database takes no writes.
	CanWrite bool
}

// Load reads no database.
func (s *Service) Load() Load {
	reads, writes := s.store.Transactions()
	return Load{Waiting: int(s.replica.waiting.Load()), Reads: reads, Writes: writes, CanWrite: s.canWrite()}
}

func (s *core) now() time.Time { return s.options.Now().UTC().Truncate(time.Millisecond) }
