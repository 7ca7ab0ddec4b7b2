package download

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"pawl/internal/device/usage"
	"pawl/internal/wire/digest"
)

const (
	// maxSpares bounds the bundles that are kept only because a later campaign may want them.
	maxSpares = 3
	// spareRecheck is how soon they give way to another program that fills the partition.
	spareRecheck = 10 * time.Second
)

// Keep stops the transfer of any other bundle and deletes all others, whole or
// partial. A file that cannot be deleted is tried again at the next call.
func (c *Cache) Keep(needed ...digest.SHA256) { c.keep(needed, 0) }

// KeepWithSpares is Keep, but the newest of the others stay for as long as their room is not needed.
func (c *Cache) KeepWithSpares(needed ...digest.SHA256) { c.keep(needed, maxSpares) }

func (c *Cache) keep(needed []digest.SHA256, spares int) {
	c.mu.Lock()
	if c.current != nil && !slices.Contains(needed, c.current.SHA256) {
		c.stopCurrent()
	}
	for known := range c.verified {
		if !slices.Contains(needed, known) {
			delete(c.verified, known)
		}
	}
	c.mu.Unlock()
	c.meter.with(func(*usage.Record) {}) // It has yet to count a partial file that the last process left.

	c.disk.Lock()
	defer c.disk.Unlock()
	var others []fs.FileInfo
	entries, _ := os.ReadDir(c.options.Dir) // No directory is a clean one.
	for _, entry := range entries {
		if named := bundleOf(entry.Name()); !named.Valid() || slices.Contains(needed, named) {
			continue
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			others = append(others, info)
		} else {
			c.removeFile(entry.Name()) // A link to chunks is made again.
		}
	}
	slices.SortFunc(others, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for c.spares = others; len(c.spares) > spares; {
		c.dropOldestSpare()
	}
	c.watchSpares()
}

// bundleOf is not valid for a file that is not the cache's.
func bundleOf(name string) digest.SHA256 {
	if suffix := filepath.Ext(name); suffix == completeSuffix || suffix == partialSuffix || suffix == storeSuffix {
		return digest.SHA256(strings.TrimSuffix(name, suffix))
	}
	return ""
}

func (c *Cache) removeFile(name string) { _ = os.Remove(filepath.Join(c.options.Dir, name)) }

// The functions below need the disk lock.

func (c *Cache) dropOldestSpare() {
	c.removeFile(c.spares[0].Name())
	c.spares = c.spares[1:]
}

// watchSpares has them give way whenever less is free than must be.
func (c *Cache) watchSpares() {
	for len(c.spares) > 0 && c.lacks(0) > 0 {
		c.dropOldestSpare()
	}
	if len(c.spares) > 0 && c.spareTimer == nil {
		c.spareTimer = time.AfterFunc(spareRecheck, func() {
			c.disk.Lock()
			defer c.disk.Unlock()
			c.spareTimer = nil
			c.watchSpares()
		})
	}
}

// makeRoom deletes as many spares as it takes to fit so many bytes, and none if that would not do.
func (c *Cache) makeRoom(bytes int64) {
	var spareBytes int64
	for _, spare := range c.spares {
		spareBytes += spare.Size()
	}
	for lacking := c.lacks(bytes); lacking > 0 && lacking <= spareBytes; {
		size := c.spares[0].Size()
		lacking, spareBytes = lacking-size, spareBytes-size
		c.dropOldestSpare()
	}
}

// lacks is how much must be freed before so many bytes fit.
func (c *Cache) lacks(bytes int64) int64 {
	free, err := c.freeBytes(c.options.Dir)
	if err != nil {
		return 0
	}
	return bytes + c.options.KeepFreeBytes - free
}
