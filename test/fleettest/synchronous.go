package fleettest

import (
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/authority"
	"pawl/internal/fleet/service"
	"pawl/internal/fleet/store"
)

// Synchronous starts a new fleet on a store, with no server, no goroutine and no bundle's content.
// Its clock moves only by Skip, and its keys and secrets follow from the seed.
func Synchronous(t testing.TB, db store.Store, seed byte) *Fleet {
	t.Helper()
	random := rand.NewChaCha8([32]byte{seed})
	f := &Fleet{t: t, ahead: new(atomic.Int64), Secrets: Secrets{Root: authority.KeyFrom(random)}}
	now := func() time.Time {
		return time.Date(2027, time.January, 4, 12, 0, 0, 0, time.UTC).Add(time.Duration(f.ahead.Load()))
	}
	f.Options.Service = service.Options{Now: now, Random: random, OutageAfter: skipsListen}
	f.Restart(db)
	made := authority.New("acme", f.Root, authority.KeyFrom(random))
	made.Trust.Epoch = authority.EpochFrom(random)
	admin := Get(f.Authority.Bootstrap(t.Context(), func() (service.Keys, error) { return service.Keys{Trust: made.Trust, SigningKey: made.Signing}, nil }))(t)
	f.AdminToken, f.EnrolmentToken = admin.Secret, f.Token("factory", fleet.Enrol)
	return f
}

// Restart replaces a synchronous fleet's service with a new one, on a store and with f.Options.Service.
func (f *Fleet) Restart(db store.Store) {
	f.t.Helper()
	f.Service = Get(service.New(f.t.Context(), db, nil, f.Options.Service))(f.t)
}
