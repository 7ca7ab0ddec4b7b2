package durable

import (
	"context"
	"io"
	"os"
)

// FS is the little that a record needs from a filesystem. OS is the real one;
// tests supply disks that forget, tear and fill up.
type FS interface {
	// Open opens an existing file to read and write. On a read-only filesystem, its writes fail.
	Open(path string) (File, error)
	// Create opens a file to read and write, making it if need be. Its name is
	// durable only after SyncDir.
	Create(path string) (File, error)
	Rename(from, to string) error
	// MkdirAll makes a directory that only its owner can enter, durably.
	MkdirAll(dir string) error
	SyncDir(dir string) error
	// Lock waits for an exclusive lock that is named by a path and ends, at the
	// latest, with the processes that hold it.
	Lock(ctx context.Context, path string) (Lock, error)
	// Locked reports whether anyone holds that lock, without taking it.
	Locked(path string) (bool, error)
	// PruneLocks removes the files of those locks in a directory that are obsolete
	// and that nobody holds. Such a lock can still be taken again.
	PruneLocks(dir string, obsolete func(name string) bool) error
}

// File is an open file.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	// Grow extends the file with zeros to size bytes and claims the space.
	Grow(size int64) error
	Sync() error
	// Evict drops the cached pages that count as written, so that a read shows what the medium has.
	Evict()
}

// Lock is a held lock.
type Lock interface {
	// Release frees the lock, also from children that inherited it.
	Release()
	// Abandon lets go of the lock but leaves it with any child that inherited it.
	Abandon()
	// Inheritable is the descriptor through which a child shares the lock. It is
	// nil on a simulated disk.
	Inheritable() *os.File
}
