package mounts_test

import (
	"fmt"
	"strings"
	"testing"

	"pawl/internal/platform/mounts"
)

// asTheKernel escapes these bytes as mangle_path in Linux does.
func asTheKernel(text, escaped string) string {
	var written strings.Builder
	for _, b := range []byte(text) {
		if strings.IndexByte(escaped, b) >= 0 {
			fmt.Fprintf(&written, `\%03o`, b)
		} else {
			written.WriteByte(b)
		}
	}
	return written.String()
}

// A mount reads as it was made, whatever its names hold and whatever stands above it.
func FuzzParse(f *testing.F) {
	f.Add("/dev/root / ext4 ro 0 0", "/dev/mmcblk0p4", "my data", `/upper\040`)
	f.Add("", "", "data", "")
	f.Add("", "/dev/sda1", "USB\u00a0stick", "")
	f.Fuzz(func(t *testing.T, above, source, point, upper string) {
		// The escapes are those of show_vfsmnt and seq_show_option.
		point = "/" + strings.TrimRight(point, "/")
		line := fmt.Sprintf("%s %s overlay rw,upperdir=%s,xino=off 0 0\n",
			asTheKernel(source, " \t\n\\#"), asTheKernel(point, " \t\n\\"), asTheKernel(upper, ", \t\n\\"))
		got := mounts.Parse(above + "\n" + line).Holding(point + "/pawl")
		if got.Source != source || got.Point != point || got.Type != "overlay" || got.Option("upperdir") != upper {
			t.Errorf("%q reads as %q, with the upperdir %q", line, got, got.Option("upperdir"))
		}
	})
}
