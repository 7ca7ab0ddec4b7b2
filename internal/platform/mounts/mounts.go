// Package mounts reads the kernel's table of mounted filesystems.
package mounts

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Mount is one mounted filesystem.
type Mount struct {
	Source, Point, Type string
	Options             []string
}

// Option returns the value of an option such as upperdir, or "" if it has none.
func (m Mount) Option(name string) string {
	for _, option := range m.Options {
		if value, found := strings.CutPrefix(option, name+"="); found {
			return unescape(value)
		}
	}
	return ""
}

// Table lists mounts in the order in which they were made.
type Table []Mount

// Read reads this process's table, which is empty without /proc.
func Read() Table {
	content, _ := os.ReadFile("/proc/self/mounts")
	return Parse(string(content))
}

var unescape = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace

// Parse reads the format of fstab(5).
func Parse(text string) (table Table) {
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) >= 4 {
			table = append(table, Mount{Source: unescape(fields[0]), Point: unescape(fields[1]), Type: fields[2], Options: strings.Split(fields[3], ",")})
		}
	}
	return table
}

// Holding returns the mount that a path lies in. The path must have no links.
func (t Table) Holding(path string) Mount {
	for _, mount := range slices.Backward(t) {
		if strings.HasPrefix(path+"/", strings.TrimSuffix(mount.Point, "/")+"/") {
			return mount
		}
	}
	return Mount{}
}

// Uses reports whether a device, or a file through a loop device, is mounted. Its
// path must have no links.
func (t Table) Uses(device string) bool {
	return slices.ContainsFunc(t, func(mount Mount) bool {
		source, err := filepath.EvalSymlinks(mount.Source)
		if err != nil || !filepath.IsAbs(source) {
			return false
		}
		backing, err := os.ReadFile(filepath.Join("/sys/block", filepath.Base(source), "loop/backing_file"))
		backsLoop := err == nil && strings.TrimSpace(string(backing)) == device
		return source == device || backsLoop
	})
}
