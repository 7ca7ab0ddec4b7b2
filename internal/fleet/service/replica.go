package service

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

// snapshot is the fleet's state at one moment, with the key that signs for it. It never changes.
type snapshot struct {
	*rollout.FleetState
	authority store.Authority
	signer    signer
	gateways  gateways
	// replaced is closed when there is a newer one.
	replaced chan struct{}
}

// next makes the snapshot that follows. Reading a key costs as much as a signature, so an unchanged one is kept.
func (s *snapshot) next(authority store.Authority, state *rollout.FleetState) (next *snapshot, err error) {
	next = &snapshot{FleetState: state, authority: authority, signer: s.signer, gateways: s.gateways, replaced: make(chan struct{})}
	if authority.SigningKey != s.authority.SigningKey {
		next.signer, err = newSigner(authority.SigningKey)
	}
	return next, err
}

// cachedDevice is what a check-in needs to know of its device, which never changes.
type cachedDevice struct {
	device *rollout.Device
	// quietIn is a state in which the fleet has been found to have nothing to tell its agent, and idleIn its hawkBit client.
	quietIn, idleIn atomic.Pointer[rollout.FleetState]
}

func cache(r *store.Record) *cachedDevice { return &cachedDevice{device: r.Trimmed()} }

func (c *cachedDevice) with(a rollout.Assignment) *cachedDevice {
	device := *c.device
	device.Assignments = slices.Concat(device.Assignments, []rollout.Assignment{a})
	return &cachedDevice{device: &device}
}

// presence is a device that has checked in with this replica.
type presence struct {
	// cached is nil when it has to be read again.
	cached *cachedDevice
	// changed is closed, and replaced, when the device's records change.
	changed chan struct{}
	// seen is set by an idle check-in, until the next batch of those is saved.
	seen  atomic.Bool
	polls atomic.Int32
	// toldAt is when its hawkBit client last sent this replica its attributes, in milliseconds since 1970.
	toldAt atomic.Int64
}

// replica is this process's copy of what check-ins need. It follows the database commit by commit.
type replica struct {
	now      func() time.Time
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

func newReplica(now func() time.Time, onChange func()) *replica {
	r := &replica{now: now, onChange: onChange, devices: map[statement.DeviceID]*presence{}}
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
func (r *replica) catchUp(tx store.Tx, before store.Head) (store.Head, *snapshot, error) {
	head, err := tx.Head()
	if err != nil {
		return head, nil, err
	}
	r.following.Lock()
	defer r.following.Unlock()
	if overtaken := r.head != before && head.Serial < r.head.Serial; head != r.head && !overtaken {
		if err := r.follow(tx, head); err != nil {
			return head, nil, err
		}
	}
	r.confirmedAt.Store(new(r.now()))
	return head, r.current.Load(), nil
}

// age is how long ago the database last showed that the copy is current.
func (r *replica) age() time.Duration { return r.now().Sub(*r.confirmedAt.Load()) }

func (r *replica) follow(tx store.Tx, head store.Head) error {
	changes, known, err := tx.ChangesSince(r.head)
	if err != nil {
		return err
	}
	// A database that went back in time does not know this replica's head.
	if !known {
		changes = store.Changes{State: true, Devices: r.present(func(*presence) bool { return true })}
	}
	var next *snapshot
	if changes.State {
		if next, err = loadSnapshot(tx, r.current.Load()); err != nil {
			return err
		}
	}
	r.advance(head, next, changes.Devices, nil)
	return nil
}

func loadSnapshot(tx store.Tx, earlier *snapshot) (*snapshot, error) {
	authority, state, err := store.LoadState(tx, earlier.FleetState)
	if err != nil {
		return nil, err
	}
	next, err := earlier.next(authority, state)
	if err == nil {
		next.gateways, err = loadGateways(tx)
	}
	return next, err
}

// commit takes this replica's own commit. A reader that has caught up with it first knows only which devices have changed.
func (r *replica) commit(from, to store.Head, next *snapshot, devices []statement.DeviceID, cached map[statement.DeviceID]*cachedDevice) {
	r.following.Lock()
	defer r.following.Unlock()
	switch r.head {
	case from:
		r.advance(to, next, devices, cached)
	case to:
		r.mu.Lock()
		defer r.mu.Unlock()
		for id, device := range cached {
			if p := r.devices[id]; p != nil && p.cached == nil {
				p.cached = device
			}
		}
	}
}

// advance sets the state before the devices, whose rows may name its campaigns.
func (r *replica) advance(head store.Head, next *snapshot, devices []statement.DeviceID, cached map[statement.DeviceID]*cachedDevice) {
	r.head = head
	r.mu.Lock()
	if next != nil {
		defer close(r.current.Swap(next).replaced)
	}
	for _, id := range devices {
		if p := r.devices[id]; p != nil {
			close(p.changed)
			p.cached, p.changed = cached[id], make(chan struct{})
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

// cachedView is a device and its fleet at one moment, with the channel that tells of the next.
type cachedView struct {
	*snapshot
	*cachedDevice
	presence *presence
	changed  chan struct{}
}

func (r *replica) lookUp(id statement.DeviceID) cachedView {
	r.mu.RLock()
	defer r.mu.RUnlock()
	seen := cachedView{snapshot: r.current.Load(), presence: r.devices[id]}
	if seen.presence != nil {
		seen.cachedDevice, seen.changed = seen.presence.cached, seen.presence.changed
	}
	return seen
}

// track starts to follow a device. It must come before the read of the device.
func (r *replica) track(id statement.DeviceID) cachedView {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.devices[id]
	if p == nil {
		p = &presence{changed: make(chan struct{})}
		r.devices[id] = p
	}
	return cachedView{presence: p, changed: p.changed}
}

// learn keeps a device that was read, unless it has changed since track.
// If there is none, it forgets the id, so that strangers cannot fill the memory.
func (r *replica) learn(id statement.DeviceID, seen cachedView) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch p := seen.presence; {
	case p.changed != seen.changed:
	case seen.cachedDevice != nil:
		p.cached = seen.cachedDevice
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
