//go:build dist

package dist_test

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"pawl/test/rig/rigtest"
)

func deb(program string) string {
	return filepath.Join(dist, program+"_"+version+"_"+runtime.GOARCH+".deb")
}

func dpkg(t *testing.T, root string, args ...string) {
	t.Helper()
	run(t, root, append([]string{"dpkg", "--root=" + root, "--log=/dev/null", "--force-script-chrootless"}, args...)...)
}

// install puts all packages into an empty root, maintainer scripts and all.
func install(t *testing.T) (root string) {
	t.Helper()
	need(t, "dpkg")
	if os.Geteuid() != 0 {
		rigtest.Unavailable(t, "dpkg needs root")
	}
	root = t.TempDir()
	run(t, root, "mkdir", "-p", "var/lib/dpkg/updates", "var/lib/dpkg/info")
	dpkg(t, root, "--install", deb("pawl"), deb("pawl-fleet"), deb("pawl-demo"))
	return root
}

func TestDemoRunsFromItsPackage(t *testing.T) {
	root := install(t)
	expectIn(t, run(t, t.TempDir(), root+"/usr/bin/pawl-demo", "--once"), "Checked:")
}

func TestPackagesHaveVersionsManualsCompletionsAndLicences(t *testing.T) {
	need(t, "man")
	root := install(t)
	man := func(page string) string {
		return run(t, root, "man", "--local-file", "usr/share/man/man1/"+page+".1.gz")
	}
	for _, program := range programs {
		expectIn(t, run(t, root, root+"/usr/bin/"+program, "--version"), program+" version "+version)
		expectIn(t, man(program), "--json", "--version")
		expectIn(t, run(t, root, "cat", "usr/share/doc/"+program+"/copyright"), "Apache License", "==> Go: LICENSE", "==> github.com/spf13/cobra")
		expectIn(t, run(t, root, "bash", "-c", ". usr/share/bash-completion/completions/"+program+" && complete -p "+program), "-F __start_"+program)
		run(t, root, "test", "-s", "usr/share/zsh/vendor-completions/_"+program, "-a", "-s", "usr/share/fish/vendor_completions.d/"+program+".fish")
	}
	expectIn(t, man("pawl-submit"), "--bundle", "superseded")
	expectIn(t, run(t, root, root+"/usr/bin/pawl", "__complete", "effect", "re"), "resolve", "reconcile")
}

func TestUnitsPassVerification(t *testing.T) {
	need(t, "systemd-analyze")
	root := install(t)
	// Those that the units depend on are this machine's own.
	run(t, root, "cp", "-RnT", "/lib/systemd/system", "usr/lib/systemd/system")
	// Exposure is out of 100, which is a service with no hardening at all.
	for unit, exposure := range map[string]string{"pawl.service": "50", "pawl-fleet.service": "20"} {
		if complaints := run(t, root, "systemd-analyze", "verify", "--root="+root, "--man=no", "--recursive-errors=no", unit); complaints != "" {
			t.Errorf("%s:\n%s", unit, complaints)
		}
		run(t, root, "systemd-analyze", "security", "--offline=yes", "--root="+root, "--threshold="+exposure, unit)
	}
	expectIn(t, run(t, root, "cat", "etc/passwd"), "pawl-fleet:")
}

// Conflicts= would do as much, but whoever then started that service would stop the agent.
func TestMarkGoodServiceYieldsToAnEnabledAgent(t *testing.T) {
	need(t, "systemctl")
	root := install(t)
	dropIn := run(t, root, "cat", "usr/lib/systemd/system/rauc-mark-good.service.d/pawl.conf")
	_, unless, _ := strings.Cut(strings.TrimSpace(dropIn), "ConditionPathExists=!")
	run(t, root, "test", "!", "-L", root+unless)
	run(t, root, "systemctl", "--root="+root, "enable", "pawl")
	run(t, root, "test", "-L", root+unless)
	run(t, root, "sh", "-c", "! grep ^Conflicts= usr/lib/systemd/system/pawl.service")
}

func TestTheBusPolicyComesWithItsGroup(t *testing.T) {
	root := install(t)
	expectIn(t, run(t, root, "cat", "usr/share/dbus-1/system.d/org.pawl.Agent1.conf"), `<policy group="pawl">`)
	expectIn(t, run(t, root, "cat", "usr/share/dbus-1/interfaces/org.pawl.Agent1.xml"), `<interface name="org.pawl.Agent1">`)
	run(t, root, "grep", "^pawl:", "etc/group")
}

func TestHandlersCallPawl(t *testing.T) {
	root := install(t)
	rigtest.Must(t, os.WriteFile(root+"/etc/pawl/config.toml", []byte(`state_dir = "state"
reboot_command = ["false"]
[handlers]
pre_install = ["echo", "the product's pre-install"]
post_install = ["echo", "the product's post-install"]
`), 0o644))
	for _, handler := range []string{"pre-install", "post-install"} {
		expectIn(t, run(t, root, "env", "PATH="+root+"/usr/bin:/usr/bin", "PAWL_CONFIG=etc/pawl/config.toml", "DBUS_SYSTEM_BUS_ADDRESS=unix:path="+root+"/no-bus",
			"usr/libexec/pawl/"+handler), "the product's "+handler)
	}
}

func TestNothingIsEnabledAndAPurgeKeepsTheState(t *testing.T) {
	root := install(t)
	run(t, root, "test", "!", "-e", "etc/systemd")
	run(t, root, "mkdir", "-p", "var/lib/pawl", "var/lib/pawl-fleet")
	dpkg(t, root, append([]string{"--purge"}, programs...)...)
	run(t, root, "test", "-d", "var/lib/pawl", "-a", "-d", "var/lib/pawl-fleet", "-a", "!", "-e", "usr/bin/pawl")
}

func TestSameCommitGivesTheSameBytes(t *testing.T) {
	// Without a commit there is no time to agree on.
	const epoch = "SOURCE_DATE_EPOCH=1700000000"
	var packages [2][]byte
	for i, umask := range []string{"022", "077"} {
		dir := t.TempDir()
		run(t, checkout, "sh", "-c", `umask "$0" && exec "$@"`, umask, "make", "dist", "DIST="+dir, "VERSION="+version, "DEVICE_ARCHS=amd64", "HOST_ARCHS=", epoch)
		var err error
		packages[i], err = os.ReadFile(filepath.Join(dir, "pawl_"+version+"_amd64.deb"))
		rigtest.Must(t, err)
	}
	if !bytes.Equal(packages[0], packages[1]) {
		t.Error("two builds of one commit differ")
	}
}
