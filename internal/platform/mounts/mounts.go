// Package mounts reads the kernel's table of mounted filesystems.
package mounts

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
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

// unescape reads the kernel's octal escapes, such as \040 for a space and \054 for a comma in an option.
func unescape(text string) string {
	const length = len(`\040`)
	var plain []byte
	for ; text != ""; text = text[1:] {
		char := text[0]
		if char == '\\' && len(text) >= length {
			if code, err := strconv.ParseUint(text[1:length], 8, 8); err == nil {
				char, text = byte(code), text[length-1:]
			}
		}
		plain = append(plain, char)
	}
	return string(plain)
}

// Parse reads the format of /proc/self/mounts. Only a plain space ends a field: the
// kernel escapes no other kind, and a source may be empty.
func Parse(text string) (table Table) {
	for line := range strings.SplitSeq(text, "\n") {
		if fields := strings.Split(line, " "); len(fields) >= 4 {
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
