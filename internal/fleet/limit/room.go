package limit

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"pawl/internal/wire/reason"
)

const (
	// SmallBytes is the size up to which a body needs no room, so that no crowd keeps out a pause or a usual report.
	SmallBytes = 64 << 10
	// PerCaller is how many bodies one token, device or address may have in a room, so that a slow one cannot fill it.
	PerCaller = 2
	// minCheckedBytes spares idle check-ins the check of their shape. So few bytes cannot decode to much.
	minCheckedBytes = 128
	// readGrace is the time that a request which has had to wait is left for its body.
	readGrace = time.Minute
)

// The rooms are the process's, as its memory is. Each kind of caller has its own, and so can crowd out no other kind.
var (
	Strangers = NewRoom(8<<20, 20*time.Second)
	Devices   = NewRoom(32<<20, 20*time.Second)
	Operators = NewRoom(16<<20, 20*time.Second)
	// Lists is small, since a list of short ids takes thirty times its size.
	Lists = NewRoom(8<<20, 5*time.Minute)
)

// ErrBrokeOff is a fault of the link, and says nothing of the body.
var ErrBrokeOff = reason.BadRequest.Because("the request's body broke off")

// Room bounds the bytes of the large bodies that are worked on at once. The others wait their turn, unread.
// One that is larger than the room has it alone.
type Room struct {
	Bytes    int64
	Patience time.Duration

	space   *semaphore.Weighted
	mu      sync.Mutex
	callers map[string]*share
}

// share is one caller's. It is forgotten when no request of theirs is in the room or waits for it.
type share struct {
	places   *semaphore.Weighted
	requests int
}

// NewRoom returns an empty room. A request that has waited for longer than patience is turned away.
func NewRoom(size int64, patience time.Duration) *Room {
	return &Room{Bytes: size, Patience: patience, space: semaphore.NewWeighted(size), callers: map[string]*share{}}
}

// SizeOf is what a request's body has to be reckoned at, if no more than most of it will be kept.
func SizeOf(r *http.Request, most int64) int64 {
	if r.ContentLength < 0 {
		return most
	}
	return min(r.ContentLength, most)
}

// Enter waits until there is room for a body of this size. Unless it fails, leave must follow the work on it.
func (room *Room) Enter(w http.ResponseWriter, r *http.Request, caller string, size int64) (leave func(), err error) {
	if size <= SmallBytes {
		return func() {}, nil
	}
	size = min(size, room.Bytes)
	own := room.join(caller)
	ctx, cancel := context.WithTimeout(r.Context(), room.Patience)
	defer cancel()
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(room.Patience + readGrace)) // Where there are no deadlines, none runs out.
	if own.places.Acquire(ctx, 1) == nil {
		if room.space.Acquire(ctx, size) == nil {
			return func() {
				room.space.Release(size)
				own.places.Release(1)
				room.part(caller)
			}, nil
		}
		own.places.Release(1)
	}
	room.part(caller)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return nil, reason.ServerBusy.Because("the server has no room for this request beside other large ones, so nothing was done")
}

func (room *Room) join(caller string) *share {
	room.mu.Lock()
	defer room.mu.Unlock()
	if room.callers[caller] == nil {
		room.callers[caller] = &share{places: semaphore.NewWeighted(PerCaller)}
	}
	room.callers[caller].requests++
	return room.callers[caller]
}

func (room *Room) part(caller string) {
	room.mu.Lock()
	defer room.mu.Unlock()
	if room.callers[caller].requests--; room.callers[caller].requests == 0 {
		delete(room.callers, caller)
	}
}

// Read reads a body in JSON, and checks its shape. Unless it fails, leave must follow the work on it.
// A small one takes no room, even if it has not announced its size.
func (room *Room) Read(w http.ResponseWriter, r *http.Request, caller string, shape Shape, into *bytes.Buffer) (leave func(), err error) {
	tooLarge := func() error {
		return reason.TooLarge.Because("the request's body is over the limit of %s (%d bytes)", Spell(shape.Bytes), shape.Bytes)
	}
	if r.ContentLength > shape.Bytes {
		return nil, tooLarge()
	}
	leave = func() {}
	isLarge := r.ContentLength > SmallBytes
	if !isLarge {
		_, err = into.ReadFrom(io.LimitReader(r.Body, SmallBytes+1))
		isLarge = err == nil && into.Len() > SmallBytes
	}
	if isLarge {
		if leave, err = room.Enter(w, r, caller, SizeOf(r, shape.Bytes)); err != nil {
			return nil, err
		}
		into.Grow(int(max(r.ContentLength, 0)) + bytes.MinRead)
		_, err = into.ReadFrom(io.LimitReader(r.Body, shape.Bytes+1-int64(into.Len())))
	}
	switch {
	case err != nil:
		err = ErrBrokeOff
	case int64(into.Len()) > shape.Bytes:
		err = tooLarge()
	case into.Len() > minCheckedBytes:
		err = shape.Check(into.Bytes())
	}
	if err != nil {
		leave()
		return nil, err
	}
	return leave, nil
}
