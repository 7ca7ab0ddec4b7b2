package bundle_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pawl/internal/rauc"
	"pawl/internal/rauc/bundle"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

// Each of these is added to a manifest, and RAUC says what it means.
var oddLines = map[string]string{
	"trailing space":     "[update]\nversion=2 \nbuild=3\t\n",
	"leading space":      "  [update] \t\n\tversion \t= \t2\n",
	"no-break space":     "[update]\nversion=\u00a02\u00a0\n",
	"escapes":            "[update]\nversion=\\s2\\\\s\\t\\n\\r\\\\\n",
	"quotes":             "[update]\nversion=`2`\nbuild=\"\"\"3\"\"\"\n",
	"comments":           "[update]\n # version=1\nversion=2 # two ; 2\n",
	"substitution":       "[update]\nversion=%(compatible)s=a:b\n",
	"empty value":        "[update]\nversion=2\nbuild= \n",
	"repeated group":     "[image.appfs]\nfilename=a.img\n[image.rootfs]\nhooks=pre-install;post-install;\n",
	"empty list":         "[image.rootfs]\nhooks=\n",
	"variant with dots":  "[image.rootfs.rev.2 ]\nfilename=a.img\n",
	"carriage returns":   "[update]\r\nversion=2\r\r\nbuild=3\r",
	"comment with ;":     "; no\n",
	"text after a group": "[update] # no\n",
	"continued line":     "[update]\nversion=1\n  2\n",
}

func TestAManifestIsReadAsRAUCReadsIt(t *testing.T) {
	client := rigtest.NewBoard(t, rig.Options{}).Client(nil)
	defer client.Close()
	const usual = "[update]\ncompatible=board\n[bundle]\nformat=plain\n[hooks]\nfilename=a.img\n[image.rootfs]\nfilename=a.img\n"
	for name, lines := range oddLines {
		t.Run(name, func(t *testing.T) {
			content, packed := t.TempDir(), filepath.Join(t.TempDir(), "update.raucb")
			rigtest.Must(t, os.WriteFile(filepath.Join(content, bundle.ManifestName), []byte(usual+lines), 0o644))
			rigtest.Must(t, os.WriteFile(filepath.Join(content, "a.img"), []byte(strings.Repeat("padding\n", 1024)), 0o755))
			written, err := bundle.ReadManifest(os.DirFS(content))
			if refusal := rig.Pack(content, packed); (refusal == nil) != (err == nil) {
				t.Fatalf("RAUC says %v, and Pawl %v", refusal, err)
			} else if refusal != nil {
				return
			}
			want, err := client.Inspect(t.Context(), rauc.Source{Location: packed})
			rigtest.Must(t, err)

			// A hook sees the manifest as RAUC wrote it again, with its digests.
			inBundle, err := exec.Command("unsquashfs", "-cat", packed, bundle.ManifestName).Output()
			rigtest.Must(t, err)
			mounted, err := readManifest(string(inBundle))
			rigtest.Must(t, err)
			if !mounted.Summary.Same(want) {
				t.Errorf("in the bundle: %s", cmp.Diff(want, mounted.Summary))
			}
			for i := range want.Images {
				want.Images[i].Digest = ""
			}
			if !written.Summary.Same(want) {
				t.Errorf("as written: %s", cmp.Diff(want, written.Summary))
			}
			if diff := cmp.Diff(mounted.Images[0].Hooks, written.Images[0].Hooks); diff != "" {
				t.Errorf("hooks: %s", diff)
			}
		})
	}
}
