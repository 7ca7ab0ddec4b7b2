package fleet

import (
	"sync"
	"sync/atomic"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

// snapshot is the world at one moment, with the key that speaks for it. It never changes.
type snapshot struct {
	*rollout.FleetState
	authority store.Authority
	signer    signer
	// replaced is closed when there is a newer one.
	replaced chan struct{}
}

func newSnapshot(authority store.Authority, world *rollout.FleetState) (*snapshot, error) {
	signer, err := newSigner(authority.SigningKey)
	return &snapshot{FleetState: world, authority: authority, signer: signer, replaced: make(chan struct{})}, err
}

func (s *snapshot) founded() bool { return s.Trust.Epoch != "" }

// standing is what a check-in needs to know of its device. It never changes.
type standing struct {
	credential digest.SHA256
	revoked    bool
	position   rollout.Position
}

func standingOf(world *rollout.FleetState, r *store.Record) *standing {
	return &standing{credential: r.SecretHash, revoked: r.Revoked, position: world.Position(r.Device, r.Member())}
}

// presence is a device that has checked in with this replica.
type presence struct {
	// standing is nil when it has to be read again.
	standing *standing
	// changed is closed, and replaced, when the device's records change.
	changed chan struct{}
	// seen is set by an idle check-in, until the next batch of those is saved.
	seen  atomic.Bool
	polls atomic.Int32
}

// replica is this process's copy of what check-ins need. It follows the database commit by commit.
type replica struct {
	onChange func()
	current  atomic.Pointer[snapshot]
	// confirmedAt is when the database last showed that the copy is current.
	confirmedAt atomic.Pointer[time.Time]
	waiting     atomic.Int64

	// following is held while head and current move.
	following sync.Mutex
	head      store.Head

	mu      sync.RWMutex
	devices map[statement.DeviceID]*presence
}

func newReplica(onChange func()) *replica {
	r := &replica{onChange: onChange, devices: map[statement.DeviceID]*presence{}}
	r.current.Store(&snapshot{FleetState: &rollout.FleetState{Bundles: map[digest.SHA256]rollout.Bundle{}}, replaced: make(chan struct{})})
	return r
}

func (r *replica) lastHead() store.Head {
	r.following.Lock()
	defer r.following.Unlock()
	return r.head
}

// catchUp returns the transaction's head, and a snapshot that is no older. before
// is what lastHead said before the transaction began.
func (r *replica) catchUp(tx *store.Tx, before store.Head) (store.Head, *snapshot, error) {
	head := tx.Head()
	r.following.Lock()
	defer r.following.Unlock()
	if overtaken := r.head != before && head.Serial < r.head.Serial; head != r.head && !overtaken {
		// A database that went back in time does not know this replica's head.
		changes, known := tx.ChangesSince(r.head)
		next, err := reload(tx, changes.State || !known)
		if err != nil {
			return head, nil, err
		}
		if !known {
			changes.Devices = r.present(func(*presence) bool { return true })
		}
		r.advance(head, next, changes.Devices, nil)
	}
	if err := tx.Err(); err != nil {
		return head, nil, err
	}
	r.confirmedAt.Store(new(time.Now()))
	return head, r.current.Load(), nil
}

func reload(tx *store.Tx, needed bool) (*snapshot, error) {
	if !needed {
		return nil, tx.Err()
	}
	var authority store.Authority
	if stored := tx.Authority(); stored != nil {
		authority = *stored
	}
	world := tx.FleetState(authority.State)
	if err := tx.Err(); err != nil {
		return nil, err
	}
	return newSnapshot(authority, world)
}

// commit takes this replica's own commit, unless a reader has caught up with it first.
func (r *replica) commit(from, to store.Head, next *snapshot, devices []statement.DeviceID, standings map[statement.DeviceID]*standing) {
	r.following.Lock()
	defer r.following.Unlock()
	if r.head == from {
		r.advance(to, next, devices, standings)
	}
}

// advance sets the world before the devices, whose standings may name its campaigns.
func (r *replica) advance(head store.Head, next *snapshot, devices []statement.DeviceID, standings map[statement.DeviceID]*standing) {
	r.head = head
	r.mu.Lock()
	if next != nil {
		defer close(r.current.Swap(next).replaced)
	}
	for _, id := range devices {
		if p := r.devices[id]; p != nil {
			close(p.changed)
			p.standing, p.changed = standings[id], make(chan struct{})
		}
	}
	r.mu.Unlock()
	r.onChange()
}

func (r *replica) wakeAll() {
	r.following.Lock()
	defer r.following.Unlock()
	same := *r.current.Load()
	same.replaced = make(chan struct{})
	close(r.current.Swap(&same).replaced)
}

// sighting is a device and its world at one moment, with the channel that tells of the next.
type sighting struct {
	*snapshot
	*standing
	presence *presence
	changed  chan struct{}
}

func (r *replica) sight(id statement.DeviceID) sighting {
	r.mu.RLock()
	defer r.mu.RUnlock()
	seen := sighting{snapshot: r.current.Load(), presence: r.devices[id]}
	if seen.presence != nil {
		seen.standing, seen.changed = seen.presence.standing, seen.presence.changed
	}
	return seen
}

// track starts to follow a device. It must come before the read of its standing.
func (r *replica) track(id statement.DeviceID) sighting {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.devices[id]
	if p == nil {
		p = &presence{changed: make(chan struct{})}
		r.devices[id] = p
	}
	return sighting{presence: p, changed: p.changed}
}

// learn keeps a standing that was read, unless the device has changed since track.
// Without one, it forgets the id, so that strangers cannot fill the memory.
func (r *replica) learn(id statement.DeviceID, seen sighting) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch p := seen.presence; {
	case p.changed != seen.changed:
	case seen.standing != nil:
		p.standing = seen.standing
	case r.devices[id] == p:
		delete(r.devices, id)
	}
}

func (r *replica) present(pick func(*presence) bool) (ids []statement.DeviceID) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for id, p := range r.devices {
		if pick(p) {
			ids = append(ids, id)
		}
	}
	return ids
}
