// Package simdisk is a SIMULATED disk that behaves as badly as Linux and cheap
// flash may: it forgets what was not synced, tears writes, rots and fills up.
//
// Every choice comes from one source of randomness. Nothing here is safe for
// concurrent use.
package simdisk

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
)

// Disk is the files of one device, as cached and as stored.
type Disk struct {
	// Full makes every file fail to grow.
	Full bool

	random *rand.Rand
	dirs   map[string]bool
	// names is what programs see. stored is what a power cut is sure to leave,
	// and pending leads from stored to names.
	names, stored map[string]*inode
	pending       []naming
	locks         map[string]*lock
	processes     []*Process
}

// naming is one atomic change to a directory. from is empty for a new file.
type naming struct {
	from, to string
	file     *inode
}

func (n naming) apply(names map[string]*inode) {
	if names[n.from] == n.file {
		delete(names, n.from)
	}
	names[n.to] = n.file
}

// New makes an empty disk.
func New(random *rand.Rand) *Disk {
	return &Disk{
		random: random, dirs: map[string]bool{"/": true},
		names: map[string]*inode{}, stored: map[string]*inode{}, locks: map[string]*lock{},
	}
}

// PowerCut ends every process. Each unsynced change to a directory survives or
// not, and each unsynced sector ends up old, new or garbled.
func (d *Disk) PowerCut() {
	for len(d.processes) > 0 {
		d.processes[0].Exit()
	}
	for _, change := range d.pending {
		if d.random.IntN(2) == 0 {
			change.apply(d.stored)
		}
	}
	d.names, d.pending = maps.Clone(d.stored), nil
	for _, path := range d.Paths() {
		d.names[path].tear(d.random)
		d.names[path].evict()
	}
}

// Paths lists the files in order.
func (d *Disk) Paths() []string { return slices.Sorted(maps.Keys(d.names)) }

// Content is a file up to the end of what was written to it, or nil if there is
// no such file. The caller must not change it.
func (d *Disk) Content(path string) []byte {
	if file := d.names[path]; file != nil {
		return file.cached.data
	}
	return nil
}

// Synced reports whether a file exists and would survive a power cut as it is.
func (d *Disk) Synced(path string) bool {
	file := d.names[path]
	return file != nil && d.stored[path] == file && len(file.dirty) == 0 && bytes.Equal(file.cached.data, file.stored.data)
}

// Rot flips one bit of a file's content, counting round from its start.
func (d *Disk) Rot(path string, bit int) {
	if file := d.names[path]; file != nil && len(file.cached.data) > 0 {
		file.flip(bit % (8 * len(file.cached.data)))
	}
}

// Remove deletes a file for good.
func (d *Disk) Remove(path string) {
	delete(d.names, path)
	delete(d.stored, path)
	d.pending = slices.DeleteFunc(d.pending, func(change naming) bool { return change.to == path })
}

// Replace puts a file in place durably, as a filesystem does that goes back in time.
func (d *Disk) Replace(path string, content []byte) {
	d.Remove(path)
	file := &inode{}
	file.write(content, 0)
	file.sync()
	d.names[path], d.stored[path] = file, file
}

func (d *Disk) name(change naming) {
	change.apply(d.names)
	d.pending = append(d.pending, change)
}

func (d *Disk) syncDir(dir string) {
	d.pending = slices.DeleteFunc(d.pending, func(change naming) bool {
		if filepath.Dir(change.to) != dir {
			return false
		}
		change.apply(d.stored)
		return true
	})
}
