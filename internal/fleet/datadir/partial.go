package datadir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const partialPattern = "partial-*"

// partialName spares a person's own file in a directory for backups.
var partialName = regexp.MustCompile(`(^|/)partial-\d+$`)

// partial is a file or a directory that is being written. Its writer holds a lock on it, so
// one that a kill has left behind can be told at once from one that is only slow.
type partial struct{ *os.File }

func newPartialFile(dir string) (partial, error) {
	return newPartial(func() (*os.File, error) { return os.CreateTemp(dir, partialPattern) })
}

// newScratch makes a partial directory in a data directory, after clearing out those that were abandoned.
func newScratch(data string) (partial, error) {
	if err := makeBundleDir(data); err != nil {
		return partial{}, err
	}
	removeAbandoned(data)
	return newPartial(func() (*os.File, error) {
		dir, err := os.MkdirTemp(data, partialPattern)
		if err != nil {
			return nil, err
		}
		return os.Open(dir)
	})
}

func newPartial(create func() (*os.File, error)) (partial, error) {
	for {
		file, err := create()
		if err != nil {
			return partial{}, err
		}
		_ = unix.Flock(int(file.Fd()), unix.LOCK_EX) // Where there are no locks, its age tells.
		if _, err := os.Stat(file.Name()); !errors.Is(err, fs.ErrNotExist) {
			return partial{file}, nil
		}
		_ = file.Close() // It was taken for abandoned before it was locked.
	}
}

// discard leaves what it cannot remove to removeAbandoned.
func (p partial) discard() { _, _ = os.RemoveAll(p.Name()), p.Close() }

// removeAbandoned clears a data directory of the partials that nobody is writing. They only take up room.
func removeAbandoned(data string) {
	for _, pattern := range []string{partialPattern, bundleDir + "/" + partialPattern} {
		names, _ := fs.Glob(os.DirFS(data), pattern) // The pattern is valid.
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return !partialName.MatchString(name) }) {
			file, err := os.Open(filepath.Join(data, name))
			if err != nil {
				continue
			}
			if isAbandoned(file) {
				_ = os.RemoveAll(file.Name())
			}
			_ = file.Close()
		}
	}
}

func isAbandoned(file *os.File) bool {
	err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if err == nil || errors.Is(err, unix.EWOULDBLOCK) {
		return err == nil
	}
	info, err := file.Stat()
	return err == nil && time.Since(info.ModTime()) > 24*time.Hour
}
