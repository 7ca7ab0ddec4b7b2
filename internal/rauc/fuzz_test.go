package rauc_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf8"

	"pawl/internal/rauc"
	"pawl/internal/rauc/bundle"
	"pawl/internal/rauc/keyfile"
	"pawl/test/rig/rigtest"
)

// A text is read as system.conf, as the status file and as a manifest. Each reader names
// the file when it refuses, and reads the same with CRLF. Any text can also be a value in one.
func FuzzKeyFiles(f *testing.F) {
	f.Add(systemConf)
	f.Add("[update]\ncompatible=a\\sb\n[hooks]\nhooks=install-check;\n[image.rootfs.v]\nhooks=pre-install;a\\;b\n[image.repo/x]\n[handler]\nfilename=h")
	f.Add("[slot.rootfs.0]\nstatus=ok\ninstalled.count=3\nbundle.version=2.1\n")
	f.Add(" 1.14-12-gabc;\\\t\n")
	path := filepath.Join(f.TempDir(), "system.conf")
	readAll := func(t *testing.T, content string) string {
		rigtest.Must(t, os.WriteFile(path, []byte(content), 0o644))
		conf, confErr := rauc.ReadSystemConf(path)
		slots, statusErr := rauc.SystemConf{StatusFile: path}.ReadStatusFile()
		manifest, manifestErr := bundle.ReadManifest(fstest.MapFS{bundle.ManifestName: {Data: []byte(content)}})
		for _, err := range []error{confErr, statusErr, manifestErr} {
			if err != nil && !strings.HasPrefix(err.Error(), path+":") && !strings.HasPrefix(err.Error(), bundle.ManifestName+":") {
				t.Errorf("the error names no file: %v", err)
			}
		}
		return fmt.Sprintf("%+v %v\n%+v %v\n%+v %v", conf, confErr, slots, statusErr, manifest, manifestErr)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got := readAll(t, text)
		if !strings.Contains(text, "\r") {
			if saved := readAll(t, strings.ReplaceAll(text, "\n", "\r\n")); saved != got {
				t.Errorf("it reads as\n%s\nand with CRLF as\n%s", got, saved)
			}
		}
		checkAsValue(t, text)
		if version := "1.14-" + text; !rauc.AtLeast(version, 1, 14) || rauc.AtLeast(version, 1, 15) {
			t.Errorf("%q is not taken for a build of RAUC 1.14", version)
		}
	})
}

func checkAsValue(t *testing.T, text string) {
	// GLib has no escape for a form feed, which it skips at the start of a value.
	if !utf8.ValidString(text) || strings.HasPrefix(text, "\f") {
		return
	}
	value := strings.NewReplacer(`\`, `\\`, " ", `\s`, "\n", `\n`, "\t", `\t`, "\r", `\r`).Replace(text)
	item := strings.ReplaceAll(value, ";", `\;`) + ";"
	file, err := keyfile.Parse("file", []byte("[g]\nstring = "+value+"\nlist="+item+item+"\n"))
	if group := file.Group("g"); err != nil || group.String("string") != text || !slices.Equal(group.List("list"), []string{text, text}) {
		t.Errorf("the value reads as %q, and twice in a list as %q (%v)", group.String("string"), group.List("list"), err)
	}
}
