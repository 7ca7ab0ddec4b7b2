package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pawl/internal/device/hook/plan"
	"pawl/internal/rauc/bundle"
)

const (
	update = "[update]\ncompatible=board\n"
	hooks  = update + "[hooks]\nfilename=pawl\nhooks=install-check\n"
)

func image(class, hooks string) string {
	return fmt.Sprintf("[image.%s]\nfilename=%[1]s.img\nhooks=%s\n", class, hooks)
}

func check(t *testing.T, text, manifest string) plan.Findings {
	t.Helper()
	files := []string{"script", ""}
	if manifest != "" {
		files = append(files, bundle.ManifestName, manifest)
	}
	p := mustRead(t, text, files...)
	parsed, err := p.Manifest()
	if err != nil {
		t.Fatal(err)
	}
	return p.Check(parsed)
}

// says reports whether there is just one finding, with this text, or none for no text.
func says(findings []string, text string) bool {
	return text == "" && len(findings) == 0 || text != "" && len(findings) == 1 && strings.Contains(findings[0], text)
}

func TestCheck(t *testing.T) {
	usual := hooks + image("rootfs", "post-install")
	writer := strings.Replace(entry("class = 'repeat'; on = 'install'; run = ['x']"), "'e'", "'write'", 1)
	for _, test := range []struct{ plan, manifest, failure, warning string }{
		{plan: entry(held), manifest: usual},
		{plan: entry("class = 'check'; on = 'boot'; run = ['x', '${RAUC_SLOT_NAME}']")},
		{plan: entry(repeat), failure: "there is no manifest.raucm"},
		{plan: entry(repeat), manifest: update + image("rootfs", "post-install"), failure: "names no hook"},
		{plan: entry(repeat), manifest: hooks + image("rootfs", "pre-install"), failure: "does not enable post-install"},
		{plan: entry(repeat) + writer, manifest: hooks + image("rootfs", "install;post-install"), failure: "install hook excludes post-install"},
		{plan: entry(repeat), manifest: usual + "[handler]\nfilename=all\n", failure: "[handler] replaces"},
		{plan: entry(repeat), manifest: usual + image("appfs", "post-install"), failure: "slot_class: is required"},
		{plan: entry(repeat), manifest: usual + image("rootfs.large", "post-install")},
		{plan: entry(repeat + "; slot_class = 'appfs'"), manifest: usual, failure: "no image of class appfs"},
		{plan: entry(repeat + "; slot_class = 'appfs'"), manifest: usual + image("appfs", ""), failure: "does not enable post-install"},
		{plan: entry("class = 'check'; on = 'install-check'; run = ['x']"), manifest: update + "[hooks]\nfilename=pawl\n", failure: "does not enable install-check"},
		{plan: "accept_compatible = ['old']", manifest: update, failure: "works only with hooks=install-check", warning: "declares no effect"},
		{plan: entry("class = 'check'; on = 'install'; run = ['x']"), manifest: hooks + image("rootfs", "install"), failure: "no effect writes its slot"},
		{plan: entry(held + "; files = ['gone']"), manifest: usual, failure: "effect.files: open gone"},
		{plan: entry("class = 'check'; on = 'install-check'; run = ['x', '${RAUC_SLOT_NAME}']"), manifest: usual, failure: "is not set on install-check"},
		{plan: entry(held + "; query = ['x', '${RAUC_MF_VERSION}']"), manifest: usual, failure: "is not set on post-install"},

		{plan: entry(held), manifest: update + "[hooks]\nfilename=pawl\n" + image("rootfs", "post-install"), warning: "without hooks=install-check"},
		{plan: entry(held + "; query = ['./gone']"), manifest: usual, warning: "./gone is not in the plan's directory"},
		{plan: entry(held + "; query = ['./script']"), manifest: usual, warning: "./script is not executable"},
		{plan: entry(held + "; query = ['x', '${PAWL_KEY}']"), manifest: usual, warning: "Pawl does not set ${PAWL_KEY}"},
		{plan: entry(strings.Replace(held, "device", "transition", 1)), manifest: usual, warning: "the plan has no transition"},
		{plan: entry("class = 'check'; on = 'boot'; run = ['x']"), manifest: usual, warning: "never runs from a bundle"},
		{plan: entry(strings.Replace(held, "device", "slot", 1)), manifest: usual, warning: "the plan has no release"},
		{plan: writer, manifest: hooks + "[image.rootfs]\nhooks=install\n", warning: "install-same=false"},
	} {
		if found := check(t, test.plan, test.manifest); !says(found.Errors, test.failure) || !says(found.Warnings, test.warning) {
			t.Errorf("%+v:\nerrors %q\nwarnings %q", test, found.Errors, found.Warnings)
		}
	}
}

func TestTheInventoryIsInTheOrderOfAnInstall(t *testing.T) {
	var text string
	for name, fields := range map[string]string{
		"event":  external + "; slot_class = 'rootfs'; run = ['x']; query = ['x']; keyed = true; key_lifetime = '1h'",
		"fuse":   held + "; slot_class = 'appfs'",
		"stop":   "class = 'repeat'; on = 'pre-install'; run = ['x']",
		"schema": "class = 'check'; on = 'install-check'; run = ['x']",
	} {
		text += strings.Replace(entry(fields), "'e'", "'"+name+"'", 1)
	}
	var got []string
	for _, i := range check(t, text, hooks+image("appfs", "post-install")+image("rootfs", "post-install;pre-install")).Inventory {
		got = append(got, fmt.Sprintf("%s/%s/%s/%s: %s", i.Hook, i.SlotClass, i.OncePer, i.Effect, i.Replay))
	}
	want := []string{
		"install-check///schema: runs again",
		"post-install/appfs/device/fuse: operator",
		"pre-install/rootfs//stop: runs again",
		"post-install/rootfs/device/event: query or key for 1h0m0s, then operator",
	}
	if !slices.Equal(got, want) {
		t.Error(cmp.Diff(want, got))
	}
}

func TestAgainst(t *testing.T) {
	per := func(scope, rest string) string { return entry(strings.Replace(held, "device", scope, 1) + rest) }
	const input, assign = "; inputs = { a = 1 }", "class = 'assign'; on = 'post-install'; run = ['x']; query = ['x']"
	for _, test := range []struct{ old, now, image, failure, warning string }{
		{old: entry(held), now: entry(held + "; timeout = '1h'; query = ['x']")},
		{old: entry(held), now: entry(held + input), failure: "inputs changed under the same key"},
		{old: entry(held), now: entry(held + input + "; version = 2")},
		{old: entry(held + "; files = ['data']"), now: entry(held + "; files = ['data']"), failure: "files changed"},
		{old: entry(service), now: entry(service + "; http.body = { a = 1 }"), failure: "http.body changed"},
		{old: entry(service), now: entry(strings.Replace(service, "a.example", "b.example", 1))},
		{old: entry(assign), now: entry(assign + input)},
		{old: entry(assign), now: entry(held), failure: "it was assign under the same key"},
		{old: entry(held), now: entry(assign), failure: "it was external under the same key"},
		{old: entry(held), now: entry(repeat), warning: "happens again"},
		{old: entry(held), now: per("slot", ""), warning: "happens again"},
		{old: entry(held), now: strings.Replace(entry(held), "'e'", "'f'", 1), warning: "looks like e renamed"},
		{old: "release = '1'\n" + per("release", ""), now: "release = '1'\n" + per("release", input), failure: "inputs changed"},
		{old: "release = '1'\n" + per("release", ""), now: "release = '2'\n" + per("release", input)},
		{old: per("transition", ""), now: per("transition", input), warning: "wherever the transition is the same"},
		{old: per("slot", ""), now: per("slot", input), failure: "inputs changed"},
		{old: per("slot", ""), now: per("slot", input), image: "rebuilt", warning: "wherever the slot is the same"},
	} {
		manifest := hooks + image("rootfs", "post-install")
		old := mustRead(t, test.old, bundle.ManifestName, manifest, "rootfs.img", "", "data", "old")
		found, err := mustRead(t, test.now, bundle.ManifestName, manifest, "rootfs.img", test.image, "data", "new").CompareWith(old)
		if err != nil || !says(found.Errors, test.failure) || !says(found.Warnings, test.warning) {
			t.Errorf("%+v: %v\nerrors %q\nwarnings %q", test, err, found.Errors, found.Warnings)
		}
	}
}
