package plan_test

import (
	"fmt"
	"os/exec"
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
	p := mustRead(t, text, append(files, "good.sh", "#!/bin/sh\n", "windows.sh", "#!/bin/sh\r\n")...)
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

func input(bytes int) string { return "; inputs.a = '" + strings.Repeat("x", bytes) + "'" }

// The limit is the kernel's: the check passes just what can be started.
func TestTheLargestInputThatPassesCanBeGivenToACommand(t *testing.T) {
	const name = "PAWL_INPUT_A="
	for _, size := range []int{128<<10 - len(name) - 1, 128<<10 - len(name)} {
		command := exec.Command("true")
		command.Env = []string{name + strings.Repeat("x", size)}
		err := command.Run()
		if found := check(t, entry(repeat+input(size)), hooks+image("rootfs", "post-install")); (err == nil) != (len(found.Errors) == 0) {
			t.Errorf("%d bytes: the command gives %v, and the check %q", size, err, found.Errors)
		}
	}
}

func TestCheck(t *testing.T) {
	usual := hooks + image("rootfs", "post-install")
	writer := strings.Replace(entry("class = 'repeat'; on = 'install'; run = ['x']"), "'e'", "'write'", 1)
	for _, test := range []struct{ plan, manifest, failure string }{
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
		{plan: "accept_compatible = ['old']", manifest: update, failure: "works only with hooks=install-check"},
		{plan: entry("class = 'check'; on = 'install'; run = ['x']"), manifest: hooks + image("rootfs", "install"), failure: "no effect writes its slot"},
		{plan: entry(held + "; files = ['gone']"), manifest: usual, failure: "effect.files: open gone"},
		{plan: entry("class = 'check'; on = 'install-check'; run = ['x', '${RAUC_SLOT_NAME}']"), manifest: usual, failure: "is not set on install-check"},
		{plan: entry(held + "; query = ['x', '${RAUC_MF_VERSION}']"), manifest: usual, failure: "is not set on post-install"},

		{plan: entry(held), manifest: update + "[hooks]\nfilename=pawl\n" + image("rootfs", "post-install"), failure: "add hooks=install-check"},
		{plan: entry(held + "; query = ['./gone']"), manifest: usual, failure: "./gone is not in the plan's directory"},
		{plan: entry(held + "; query = ['./script']"), manifest: usual, failure: "./script is not executable"},
		{plan: entry(held + "; query = ['x', '${PAWL_KEY}']"), manifest: usual, failure: "${PAWL_KEY} is not set"},
		{plan: entry(strings.Replace(held, "device", "transition", 1)), manifest: usual},
		{plan: entry("class = 'check'; on = 'boot'; run = ['x']"), manifest: usual, failure: "never runs from a bundle"},
		{plan: entry(strings.Replace(held, "device", "slot", 1)), manifest: usual},
		{plan: writer, manifest: hooks + "[image.rootfs]\nhooks=install\n", failure: "install-same=false"},
		{plan: entry(repeat), manifest: usual + image("appfs", "pre-install; post-install"), failure: `" post-install" begins with a space`},
		{plan: entry(held), manifest: strings.Replace(usual, "install-check", "install-check ", 1), failure: `"install-check " ends with a space`},
		{plan: entry(held), manifest: strings.Replace(usual, "pawl", "pawl ", 1), failure: `filename "pawl " has a space`},
		{plan: "# Nothing yet.", manifest: usual, failure: "declares no effect"},
		{plan: "effect = []", manifest: usual},

		{plan: entry(held + "; query = ['./good.sh', '${RAUC_BOOT_SIZE_LIMIT}', '${RAUC_SYSTEM_VERSION}']"), manifest: usual},
		{plan: entry("class = 'check'; on = 'install-check'; run = ['x', '${RAUC_SYSTEM_VERSION}']"), manifest: usual},
		{plan: entry("class = 'check'; on = 'install-check'; run = ['x', '${RAUC_BOOT_SIZE_LIMIT}']"), manifest: usual, failure: "is not set"},
		{plan: entry(held + "; query = ['${RAUC_BUNDLE_MOUNT_POINT}/gone']"), manifest: usual, failure: "gone is not in the plan's directory"},
		{plan: entry(held + "; query = ['/bin/sh', 'gone']"), manifest: usual, failure: "gone is not in the plan's directory"},
		{plan: entry(held + "; query = ['sh', 'script']; precondition = ['sh', '-c', 'true']"), manifest: usual},
		{plan: entry(held + "; query = ['good.sh']"), manifest: usual, failure: "write ./good.sh"},
		{plan: entry(held + "; query = ['ls -l']"), manifest: usual, failure: "there is no shell"},
		{plan: entry(held + "; query = ['./windows.sh']"), manifest: usual, failure: "Windows line endings"},
		{plan: entry(service + "; http.ca_file = 'ca.pem'"), manifest: usual, failure: "ca.pem is not in the plan's directory"},
		{plan: entry(held + "; query = ['x']" + input(140_000)), manifest: usual, failure: "inputs.a: has 140013 bytes"},
		{plan: entry(service + input(140_000)), manifest: usual},
		{plan: entry(held + input(70_000) + "; query = ['x', '${PAWL_INPUT_A}${PAWL_INPUT_A}']"), manifest: usual, failure: "argument 1 has 140000 bytes"},
		{plan: entry(held + input(70_000) + "; query = ['x'" + strings.Repeat(", '${PAWL_INPUT_A}'", 30) + "]"), manifest: usual, failure: "less than 2 MiB"},

		{plan: "release = '6 '\n" + entry(held), manifest: usual, failure: `keep them with verbatim = ["6 "]`},
		{plan: "release = '6 '\nverbatim = ['6 ']\n" + entry(held), manifest: usual},
		{plan: "transition = '${RAUC_MF_VERSION}'\nverbatim = ['6 ']\n" + entry(held), manifest: usual, failure: "is not expanded"},
		{plan: "state_dir = '/data/pawl '\n" + entry(held), manifest: usual, failure: "ends with a space"},
		{plan: entry(held + "; compensates = 'f'; compensates_scope = '6\u00a0'"), manifest: usual, failure: "no-break space"},
		{plan: entry(held + "; compensates = 'E'"), manifest: usual, failure: "differ only in case"},
		{plan: entry(held) + strings.Replace(entry(held), "'e'", "'E'", 1), manifest: usual, failure: "differ only in case"},
		{plan: entry(service + "; http.headers = { X-Site = 'a', x-site = 'b' }"), manifest: usual, failure: "X-Site is given twice"},
		{plan: entry(service + "; HTTP.headers = { X-Site = 'a' }"), manifest: usual, failure: "differ only in case"},
		{plan: entry(held + "; [effect.inputs]; version = 2"), manifest: usual, failure: "move it directly below [[effect]]"},
		{plan: entry(held + "; [effect.inputs]; 'version' = 2; name = 'pump'"), manifest: usual},
		{plan: entry(service + "; [effect.http.headers]; timeout = '5s'"), manifest: usual, failure: "move it directly below [[effect]]"},
		{plan: entry(service + "; [effect.http.body]; id = 1; ID = 2; soak = '1d'"), manifest: usual, failure: "move it above the first table"},
	} {
		if found := check(t, test.plan, test.manifest); !says(found.Errors, test.failure) {
			t.Errorf("%.300s\nhas the errors %q, want %q", test.plan, found.Errors, test.failure)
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
	for _, test := range []struct{ old, now, image, failure string }{
		{old: entry(held), now: entry(held + "; timeout = '1h'; query = ['x']")},
		{old: entry(held), now: entry(held + input), failure: "inputs changed under the same key"},
		{old: entry(held), now: entry(held + input + "; version = 2")},
		{old: entry(held + "; files = ['data']"), now: entry(held + "; files = ['data']"), failure: "files changed"},
		{old: entry(service), now: entry(service + "; http.body = { a = 1 }"), failure: "http.body changed"},
		{old: entry(service), now: entry(strings.Replace(service, "a.example", "b.example", 1))},
		{old: entry(assign), now: entry(assign + input)},
		{old: entry(assign), now: entry(held), failure: "it was assign under the same key"},
		{old: entry(held), now: entry(assign), failure: "it was external under the same key"},
		{old: entry(held), now: entry(repeat), failure: "happens again"},
		{old: entry(held), now: per("slot", ""), failure: "happens again"},
		{old: entry(held), now: strings.Replace(entry(held), "'e'", "'f'", 1), failure: "looks like e renamed"},
		{old: "release = '1'\n" + per("release", ""), now: "release = '1'\n" + per("release", input), failure: "inputs changed"},
		{old: "release = '1'\n" + per("release", ""), now: "release = '2'\n" + per("release", input)},
		{old: "release = '1 '\n" + per("release", ""), now: "release = '1'\n" + per("release", ""), failure: `"1" only looks like "1 "`},
		{old: entry(repeat), now: entry(held), failure: "left no receipt"},
		{old: entry(held), now: strings.Replace(entry(held+"; version = 2"), "'e'", "'f'", 1)},
		{old: per("transition", ""), now: per("transition", input), failure: "inputs changed"},
		{old: per("slot", ""), now: per("slot", input), failure: "inputs changed"},
		{old: per("slot", ""), now: per("slot", input), image: "rebuilt"},
	} {
		manifest := hooks + image("rootfs", "post-install")
		old := mustRead(t, test.old, bundle.ManifestName, manifest, "rootfs.img", "", "data", "old")
		found, err := mustRead(t, test.now, bundle.ManifestName, manifest, "rootfs.img", test.image, "data", "new").CompareWith(old)
		if err != nil || !says(found.Errors, test.failure) {
			t.Errorf("%+v: %v\nerrors %q", test, err, found.Errors)
		}
	}
}
