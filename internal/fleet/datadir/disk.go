package datadir

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"pawl/internal/wire/reason"
)

// reserveFile holds room on the disk, so that a pause can be committed when all else is taken.
const reserveFile = DatabaseFile + "-reserve"

// space is a disk's bytes. One that does not tell has none of either, and so no margins.
type space struct{ free, total int64 }

func spaceOf(dir string) space {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil {
		return space{}
	}
	block := uint64(stat.Frsize)
	return space{free: int64(stat.Bavail * block), total: int64(stat.Blocks * block)}
}

// The margins shrink with a small disk.
func (s space) reserve() int64      { return min(4<<20, s.total/32) }
func (s space) floor() int64        { return min(8<<20, s.total/32) }
func (s space) uploadMargin() int64 { return min(256<<20, s.total/8) }

// disk is a service.Disk for a data directory with a SQLite file.
type disk struct {
	dir string

	mu    sync.Mutex
	inUse bool
}

// CheckRoom also makes the reserve whole, if it can.
func (d *disk) CheckRoom() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.inUse {
		d.fillReserve()
	}
	if left := spaceOf(d.dir); d.inUse || left.free < left.floor() {
		return reason.BadDatabase.Because("the disk of %s is full: it needs %s free", d.dir, inBytes(left.floor()))
	}
	return nil
}

func (d *disk) UseReserve() (done func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.inUse = true
	_ = os.Truncate(filepath.Join(d.dir, reserveFile), 0) // Without one, the write may still fit.
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.inUse = false
		d.fillReserve() // Or whatever has filled the disk would take the rest.
	}
}

// fillReserve takes what room it can get. A filesystem that cannot set room aside gets no reserve.
func (d *disk) fillReserve() {
	const step = 64 << 10
	path, want, have := filepath.Join(d.dir, reserveFile), spaceOf(d.dir).reserve(), int64(0)
	if info, err := os.Stat(path); err == nil {
		have = info.Size()
	}
	if have >= want {
		return
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	for have < want && unix.Fallocate(int(file.Fd()), 0, have, step) == nil {
		have += step
	}
}

// checkFits refuses an upload's next bytes if they would leave the database too little room.
func checkFits(dir string, size int64) error {
	if left := spaceOf(dir); left.total > 0 && size > left.free-left.uploadMargin() {
		return reason.TooLarge.Because("the bundle does not fit on the server's disk, which keeps %s free for the database", inBytes(left.uploadMargin())).
			Then("free some space there, or register the bundle by URL")
	}
	return nil
}

// upload looks at the disk as it goes, since it need not announce its size, and need not be the only one.
type upload struct {
	io.Reader
	makeRoom func(size int64) error
}

func (u upload) Read(into []byte) (int, error) {
	n, err := u.Reader.Read(into)
	if _, refused := errors.AsType[*reason.Reason](err); err != nil && !refused && !errors.Is(err, io.EOF) {
		return n, reason.BadRequest.Because("the upload broke off: %v", err).Then("upload it again")
	}
	if full := u.makeRoom(int64(n)); full != nil {
		return 0, full
	}
	return n, err
}

func inBytes(size int64) string { return humanize.IBytes(uint64(size)) }
