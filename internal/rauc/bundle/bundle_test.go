package bundle_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"pawl/internal/rauc/bundle"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

const manifest = `# A comment.
[update]
compatible = Acme\sBoard #2
version="1.0";rc

[hooks]
filename=pawl
hooks=install-check;

[image.rootfs]
filename=rootfs.ext4
sha256=abc
hooks=pre-install;post-install

[image.rootfs.large]
filename=large.ext4

[image.firmware]
hooks=install;post-install

[image.files/app]
filename=app.tar
`

func readManifest(text string) (*bundle.Manifest, error) {
	return bundle.ReadManifest(fstest.MapFS{bundle.ManifestName: {Data: []byte(text)}})
}

func TestAManifestIsReadAsGLibReadsIt(t *testing.T) {
	want := slot.Manifest{
		Compatible: "Acme Board #2", Version: `"1.0";rc`, Artifacts: 1,
		Images: []slot.Image{{Class: "rootfs", Digest: "abc"}, {Class: "rootfs", Variant: "large"}, {Class: "firmware"}},
	}
	for _, text := range []string{manifest, strings.ReplaceAll(manifest, "\n", "\r\n")} {
		got, err := readManifest(text)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got.Summary); diff != "" || got.HookFile != "pawl" || !got.InstallCheck {
			t.Errorf("got %+v\n%s", got, diff)
		}
		for hook, class := range map[bundle.Hook]slot.Class{bundle.PreInstall: "rootfs", bundle.Install: "firmware", bundle.PostInstall: "rootfs"} {
			if classes := got.ClassesCalling(hook); !cmp.Equal(classes, []slot.Class{class}) {
				t.Errorf("%s is called for %v", hook, classes)
			}
		}
	}
}

func TestBadManifests(t *testing.T) {
	for _, text := range []string{"", "[update", "[update]\nversion=1\n"} {
		if _, err := readManifest(text); err == nil || !strings.HasPrefix(err.Error(), bundle.ManifestName) {
			t.Errorf("%q returned %v", text, err)
		}
	}
}

func TestWhereTheBundleIs(t *testing.T) {
	for _, test := range []struct {
		hook bundle.Hook
		env  bundle.Env
		want string
	}{
		{bundle.InstallCheck, bundle.Env{"RAUC_MOUNT_PREFIX=/mnt/rauc/"}, "/mnt/rauc/bundle"},
		{bundle.InstallCheck, bundle.Env{"RAUC_BUNDLE_MOUNT_POINT=/b"}, "/b"},
		{bundle.InstallCheck, bundle.Env{"RAUC_MOUNT_PREFIX="}, ""},
		{bundle.PostInstall, bundle.Env{"RAUC_BUNDLE_MOUNT_POINT=/a", "RAUC_BUNDLE_MOUNT_POINT=/b"}, "/b"},
		{bundle.PostInstall, bundle.Env{"RAUC_MOUNT_PREFIX=/mnt/rauc"}, ""},
	} {
		if got, err := test.env.Dir(test.hook); reason.Is(err, reason.HookInput) != (test.want == "") || err == nil && got != test.want {
			t.Errorf("%+v: got %q, %v", test, got, err)
		}
	}
}
