package sqlstore

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// busyTimeout is how long a writer waits for another process's turn at a SQLite file.
const busyTimeout = time.Minute

// turnstile is the path of a file that makes SQLite's write lock fair between processes. SQLite
// only polls for its lock, and never finds it free between the batches of a long job. So a writer
// holds the turnstile while it waits, and the job's next batch has to queue behind it.
type turnstile string

// enter gives up silently: the lock itself is SQLite's, and only fairness is at stake.
func (t turnstile) enter() (leave func()) {
	// Any user who may write the database must be able to open it.
	file, err := os.OpenFile(string(t), os.O_RDONLY|os.O_CREATE, 0o644)
	if err != nil {
		return func() {}
	}
	for began := time.Now(); time.Since(began) < busyTimeout; time.Sleep(time.Millisecond) {
		if !errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
			break
		}
	}
	return func() { _ = file.Close() }
}
