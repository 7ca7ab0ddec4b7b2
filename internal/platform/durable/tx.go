package durable

import (
	"bytes"
	"errors"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const (
	// blockBytes is the unit in which a commit skips unchanged content.
	blockBytes = 4 << 10
	// growthBytes is the unit in which a copy grows.
	growthBytes = 8 << 10
)

var (
	errNotRead  = errors.New("the record must be read again before a commit")
	errTooLarge = errors.New("the record would be too large to read back")
)

// Tx is a locked record.
type Tx struct {
	record *Record
	files  [2]File
	// broken says why a copy's own name cannot be opened. Its file is then the spare.
	broken [2]error
	// unwritable is set if either copy cannot be written. Neither is then, since
	// the one that stayed behind would be believed once the other is lost.
	unwritable error
	// current is what Read returned. It is nil before Read and after a failure.
	current frame
	repairs []Repair
}

// Repair is a copy that was not valid, and was written again from the other. A
// valid copy that only lagged, because a commit was cut short, is none.
type Repair struct {
	Path    string
	Missing bool
	// Broken is set if Path is a spare, and says why the copy's own name cannot be opened.
	Broken error
}

// Repairs lists what Read has repaired.
func (t *Tx) Repairs() []Repair { return t.repairs }

// Read returns the newest valid payload, which the caller must not change.
//
// After success that payload is durable in both copies. A killed writer leaves
// data that reads as valid but is not on the disk yet, so the newer copy is
// synced before the other is overwritten, and both before anyone acts. Only
// a record that is Unwritable is read as it is, durable in one copy at least.
func (t *Tx) Read() ([]byte, error) {
	frames, err := t.load()
	if err != nil {
		return nil, err
	}
	newer := newerOf(frames)
	newest, other := frames[newer], frames[1-newer]
	repair := Repair{Path: t.path(1 - newer), Missing: t.files[1-newer] == nil, Broken: t.broken[1-newer]}
	settled := bytes.Equal(newest, other) && bytes.Equal(newest, t.record.synced)
	if !settled && t.unwritable == nil {
		if newest, err = t.settle(newer, newest, other); cannotRepair(err) {
			t.unwritable = err
		} else if err != nil {
			return nil, err
		}
	}
	if t.unwritable != nil {
		return t.readAsItIs(frames)
	}
	if other == nil {
		t.repairs = append(t.repairs, repair)
	}
	t.current, t.record.synced = newest, newest
	return newest.payload(), nil
}

// readAsItIs is Read where the copies cannot be made to agree.
func (t *Tx) readAsItIs(frames [2]frame) ([]byte, error) {
	newer := newerOf(frames)
	if !bytes.Equal(frames[0], frames[1]) {
		// A read-only filesystem has nothing left to flush, and some refuse the call.
		if err := t.files[newer].Sync(); err != nil && !isAny(err, unix.EROFS, unix.EINVAL) {
			t.dirty(newer, frames[newer])
			return nil, err
		}
	}
	t.current = frames[newer]
	return t.current.payload(), nil
}

// Unwritable says why every commit would fail, or is nil. It is valid after Read.
func (t *Tx) Unwritable() error { return t.unwritable }

// Sequence rises with every commit, and with some repairs. It is valid after Read.
func (t *Tx) Sequence() uint64 { return t.current.sequence() }

// Commit replaces the payload, and first claims reserveBytes more, so that a
// later commit that is no more than that much longer needs no free space.
//
// After success both copies hold the new payload durably. After a failure a
// later Read returns either the old payload or the new one, so the caller must
// neither acknowledge nor act.
func (t *Tx) Commit(payload []byte, reserveBytes int) error {
	previous := t.current
	if previous == nil {
		return errNotRead
	}
	if t.unwritable != nil {
		return t.unwritable
	}
	if len(payload) > maxPayloadBytes {
		return errTooLarge
	}
	t.current = nil
	next := newFrame(previous.sequence()+1, payload)
	for _, file := range t.files {
		if err := file.Grow(capacity(next, reserveBytes)); err != nil {
			return err
		}
	}
	for i := range t.files {
		if err := t.write(i, next, previous); err != nil {
			return err
		}
	}
	t.current, t.record.synced = next, next
	return nil
}

// Create makes the record where no valid one exists. Damaged files are kept
// under other names. After a failure the record is either as before or valid.
func (t *Tx) Create(payload []byte, reserveBytes int) error {
	if _, err := t.load(); err == nil {
		return ErrExists
	} else if !errors.Is(err, ErrMissing) && !errors.Is(err, ErrDamaged) {
		return err
	} else if t.unwritable != nil {
		return t.unwritable
	}
	t.close()
	first := newFrame(1, payload)
	// Both copies are whole before either has its name, so that an interrupted
	// Create does not look like damage, and damage does not look like absence.
	for i, path := range t.record.paths {
		file, err := t.record.fs.Create(path + ".new")
		if err != nil {
			return err
		}
		t.files[i] = file
		if err := file.Grow(capacity(first, reserveBytes)); err != nil {
			return err
		}
		if err := t.write(i, first, nil); err != nil {
			return err
		}
	}
	for _, path := range t.record.paths {
		if t.record.present(path) {
			if err := t.record.keepDamaged(path); err != nil {
				return err
			}
		}
		if err := t.record.fs.Rename(path+".new", path); err != nil {
			return err
		}
	}
	if err := t.record.syncDirs(); err != nil {
		return err
	}
	t.current, t.record.synced = first, first
	return nil
}

// settle makes the newest frame durable in both copies, and returns it as it
// then stands. The second copy is always written last, so where the copies
// agree the first is durable already and the second can be written again.
func (t *Tx) settle(newer int, newest, other frame) (frame, error) {
	if newest.sequence() == 1 {
		// Its creator may have been killed before the names were durable.
		if err := t.record.syncDirs(); err != nil {
			return nil, err
		}
	}
	agree := bytes.Equal(newest, other)
	if err := t.files[newer].Sync(); err != nil {
		if other != nil && !agree {
			t.dirty(newer, newest)
		}
		return nil, err
	}
	switch {
	case agree:
		return newest, t.sync(1, newest)
	case newer == 0:
		return newest, t.repair(1, newest)
	}
	next := newFrame(newest.sequence()+1, newest.payload())
	if err := t.repair(0, next); err != nil {
		return nil, err
	}
	return next, t.write(1, next, newest)
}

// repair overwrites copy i in full, making it again if it is gone.
func (t *Tx) repair(i int, newest frame) error {
	path := t.path(i)
	if t.files[i] == nil {
		file, err := t.record.fs.Create(path)
		if err != nil {
			return err
		}
		t.files[i] = file
	}
	// The name is durable before the copy is valid, or a kill between the two
	// would leave a copy that nobody repairs and a power cut removes.
	if err := t.record.fs.SyncDir(filepath.Dir(path)); err != nil {
		return err
	}
	// The repaired copy takes over the space that the other has reserved.
	size, err := t.files[1-i].Size()
	if err != nil {
		return err
	}
	if err := t.files[i].Grow(size); err != nil {
		return err
	}
	return t.write(i, newest, nil)
}

// write turns copy i from previous into next and syncs it.
func (t *Tx) write(i int, next, previous frame) error {
	unchanged := func(at int) bool {
		end := min(at+blockBytes, len(next))
		return end <= len(previous) && bytes.Equal(next[at:end], previous[at:end])
	}
	for start := 0; start < len(next); start += blockBytes {
		end := start
		for end < len(next) && !unchanged(end) {
			end += blockBytes
		}
		if end > start {
			if _, err := t.files[i].WriteAt(next[start:min(end, len(next))], int64(start)); err != nil {
				return err
			}
			start = end
		}
	}
	return t.sync(i, next)
}

// sync flushes copy i while the other copy is durable.
func (t *Tx) sync(i int, content frame) error {
	err := t.files[i].Sync()
	if err != nil {
		t.dirty(i, content)
	}
	return err
}

// dirty writes a copy again after its sync failed. Linux calls such pages clean
// and keeps serving them, so the next sync would succeed and write nothing.
// Where that fails too, the next reader must at least see the damage.
func (t *Tx) dirty(i int, content frame) {
	if _, err := t.files[i].WriteAt(content, 0); err != nil {
		t.files[i].Evict()
	}
}

func (t *Tx) close() {
	for i, file := range t.files {
		if file != nil {
			_ = file.Close() // What matters was synced, and a sync reports write errors.
		}
		t.files[i] = nil
	}
	t.current = nil
}

func capacity(content frame, reserveBytes int) int64 {
	return int64((len(content) + reserveBytes + growthBytes - 1) / growthBytes * growthBytes)
}
