package effects_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"pawl/internal/wire/slot"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

const examples = "../../../examples/"

// newExampleDevice is a device whose made-up hardware lies in the board's directory.
func newExampleDevice(t *testing.T) device {
	t.Helper()
	hardware := t.TempDir()
	d := newDevice(t, rig.Options{
		Ext4: true, Compatible: "example-board",
		Env: []string{"SSH_DIR=" + hardware, "COPROCESSOR=" + hardware, "FUSE_BANK=" + filepath.Join(hardware, "fuses")},
	})
	rigtest.Must(t, os.Symlink(hardware, d.Path("hardware")))
	return d
}

// packExample builds an example as its README says, with these replacements in its text.
func (d device) packExample(name string, rootfs map[string]string, replacements ...string) string {
	t := d.t
	t.Helper()
	content := t.TempDir()
	rigtest.Must(t, os.CopyFS(content, os.DirFS(examples+name)))
	rigtest.Must(t, os.RemoveAll(filepath.Join(content, "rootfs")))
	replacer := strings.NewReplacer(append(replacements, "format=verity", "format=plain")...)
	for _, file := range []string{"manifest.raucm", "effects.toml"} {
		if text, err := os.ReadFile(filepath.Join(content, file)); err == nil {
			rigtest.Must(t, os.WriteFile(filepath.Join(content, file), []byte(replacer.Replace(string(text))), 0o644))
		}
	}
	rigtest.Must(t, rig.MakeExt4(filepath.Join(content, "rootfs.ext4"), rootfs))
	if rootfs == nil {
		rigtest.Must(t, os.WriteFile(filepath.Join(content, "pawl"), pawlBinary(t), 0o755))
		d.pawl("plan", "check", content)
	}
	path := filepath.Join(t.TempDir(), name+".raucb")
	rigtest.Must(t, rig.Pack(content, path))
	return path
}

func (d device) slotFile(name slot.Name, path string) string {
	d.t.Helper()
	content, err := d.SlotFile(name, path)
	rigtest.Must(d.t, err)
	return content
}

func TestExampleWrappedHook(t *testing.T) {
	d := newExampleDevice(t)
	d.installs(d.packExample("wrapped-hook", nil))
	if label := d.slotFile(rig.RootfsB, "/etc/slot-label"); label != "B\n" || d.exists("state") || !strings.Contains(d.Log(), "Labelling rootfs.1") {
		t.Errorf("the label is %q, and the device has state: %t", label, d.exists("state"))
	}
}

func TestExampleHostKeys(t *testing.T) {
	d := newExampleDevice(t)
	d.write("hardware/ssh_host_ed25519_key", "a key\n")
	bundle := d.packExample("host-keys", nil)
	rigtest.Must(t, d.FailAt(rig.BeforeActivation))
	d.refuses(bundle, "Failed marking")
	// The retry writes the slot afresh, without the keys of the first try.
	d.installs(bundle)
	if key := d.slotFile(rig.RootfsB, "/etc/ssh/ssh_host_ed25519_key"); key != "a key\n" {
		t.Errorf("the slot has the key %q", key)
	}
}

// exampleRootfs reads the files that an example adds to the root filesystem, with these replacements.
func exampleRootfs(t *testing.T, name string, replacements ...string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(examples + name + "/rootfs/etc/pawl")
	rigtest.Must(t, err)
	rootfs := map[string]string{}
	for _, entry := range entries {
		path := "etc/pawl/" + entry.Name()
		content, err := os.ReadFile(examples + name + "/rootfs/" + path)
		rigtest.Must(t, err)
		rootfs[path] = strings.NewReplacer(replacements...).Replace(string(content))
	}
	return rootfs
}

// mountRoot takes files out of the booted slot, since a board has no root filesystem of its own.
func (d device) mountRoot(rootfs map[string]string) {
	for name := range rootfs {
		d.write("root/"+name, d.slotFile(d.Booted(), name))
		rigtest.Must(d.t, os.Chmod(d.Path("root/"+name), 0o755))
	}
}

func TestExampleCoprocessor(t *testing.T) {
	d := newExampleDevice(t)
	d.configure("allow_volatile_state = true\nstate_dir = 'state'\neffects_file = 'root/etc/pawl/effects.toml'\n" +
		"health_command = ['sh', '-c', 'cp $COPROCESSOR/flash $BOARD/seen; mv $BOARD/seen $BOARD/checked; test -e $BOARD/healthy']\nhealth_interval = '20ms'")
	d.pawl("init", "--device", "gw-1")
	d.write("hardware/flash", "blank")
	d.write("hardware/state", "idle\n")
	one, two := exampleRootfs(t, "coprocessor"), exampleRootfs(t, "coprocessor", "release 1", "release 2")
	// boots checks what the health check finds in the co-processor, and whether this boot flashed it.
	boots := func(boot func() error, firmware string, flashes bool) {
		t.Helper()
		rigtest.Must(t, boot())
		d.mountRoot(one)
		longAgo := time.Unix(1, 0)
		rigtest.Must(t, errors.Join(os.RemoveAll(d.Path("checked")), os.Chtimes(d.Path("hardware/flash"), longAgo, longAgo)))
		_, err := d.Start(exec.Command(rigtest.Pawl(t), "agent"))
		rigtest.Must(t, err)
		rigtest.Eventually(t, "a health check", func() bool { return d.exists("checked") })
		info, err := os.Stat(d.Path("hardware/flash"))
		rigtest.Must(t, err)
		if seen := d.read("checked"); !strings.Contains(seen, firmware) || info.ModTime().After(longAgo) != flashes {
			t.Fatalf("want %s; the co-processor holds %q, written at %v", firmware, seen, info.ModTime())
		}
	}

	d.pawl("plan", "check", examples+"coprocessor/rootfs/etc/pawl")
	d.installs(d.packExample("coprocessor", one))
	d.write("healthy", "")
	boots(d.Reboot, "release 1", true)
	boots(d.Reboot, "release 1", false)
	rigtest.Eventually(t, "the confirmation", func() bool { return strings.Contains(string(d.pawl("status")), `"health": "confirmed"`) })

	t.Log("Installing release 2 leaves the running system its firmware.")
	d.installs(d.packExample("coprocessor", two))
	if flash := d.read("hardware/flash"); !strings.Contains(flash, "release 1") {
		t.Fatalf("the co-processor holds %q", flash)
	}
	t.Log("Release 2 boots, is not healthy, and the device falls back.")
	rigtest.Must(t, os.Remove(d.Path("healthy")))
	boots(d.Reboot, "release 2", true)
	boots(d.FallBack, "release 1", true)
}

// eventLog is the example's service. It records every event that it is sent, and
// loses its first reply.
type eventLog struct {
	mu     sync.Mutex
	events []string
	key    string
}

func (l *eventLog) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case r.Header.Get("Authorization") != "Bearer s3cret":
		w.WriteHeader(http.StatusUnauthorized)
	case r.Method == http.MethodPost:
		event, _ := io.ReadAll(r.Body)
		l.events, l.key = append(l.events, string(event)), strings.Trim(r.Header.Get("Idempotency-Key"), `"`)
		panic(http.ErrAbortHandler)
	case r.URL.Path == "/events/"+l.key:
		fmt.Fprint(w, "receipt of maintenance-event")
	default:
		http.NotFound(w, r)
	}
}

func TestExampleMaintenanceEvent(t *testing.T) {
	d, log := newExampleDevice(t), &eventLog{}
	d.pawl("init", "--device", "gw-1")
	service := httptest.NewServer(log)
	defer service.Close()
	bundle := d.packExample("maintenance-event", nil, "https://service.example", service.URL, "/data/service/token", d.Path("token"))
	d.write("token", "Bearer expired\n")
	d.installs(bundle)
	d.lists(owed("maintenance-event"))
	d.write("token", "Bearer s3cret\n")
	d.installs(bundle)
	d.installs(bundle)
	d.lists(done("maintenance-event"))
	log.mu.Lock()
	defer log.mu.Unlock()
	if want := `[{"device":"gw-1","kind":"update","release":"2027.1"}]`; fmt.Sprint(log.events) != want {
		t.Errorf("the service has %s, want %s", log.events, want)
	}
	if strings.Contains(d.read("state/ledger.a")+d.read("state/log.a")+d.Log(), "s3cret") {
		t.Error("the token was kept")
	}
}

func TestExampleFuse(t *testing.T) {
	d, rootfs := newExampleDevice(t), exampleRootfs(t, "fuse", `"24h"`, `"10ms"`)
	d.configure("allow_volatile_state = true\nstate_dir = 'state'\neffects_file = 'root/etc/pawl/effects.toml'\n" +
		"health_command = ['sh', '-c', 'touch $BOARD/checked; test -e $BOARD/healthy']\nhealth_interval = '20ms'")
	d.pawl("init", "--device", "gw-1")
	d.write("hardware/fuses", "6\n")
	d.installs(d.packExample("fuse", rootfs))
	rigtest.Must(t, d.Reboot())
	d.mountRoot(rootfs)

	_, err := d.Start(exec.Command(rigtest.Pawl(t), "agent"))
	rigtest.Must(t, err)
	rigtest.Eventually(t, "a health check", func() bool { return d.exists("checked") })
	if fuses := d.read("hardware/fuses"); fuses != "6\n" {
		t.Fatalf("before the confirmation, the burnt fuses are %q", fuses)
	}
	d.write("healthy", "")
	rigtest.Eventually(t, "the fuse", func() bool { return d.read("hardware/fuses") != "6\n" })

	t.Log("With no agent, a boot script runs the same stage.")
	rigtest.Must(t, d.Reboot())
	d.pawl("hook", "confirmed")
	if fuses := d.read("hardware/fuses"); fuses != "6\n7\n" {
		t.Errorf("the burnt fuses are %q", fuses)
	}
}
