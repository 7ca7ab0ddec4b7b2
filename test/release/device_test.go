package release_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const (
	devicesDir   = "testdata/devices"
	recordCopies = "state/*.[ab]"
)

// noHook marks a recording without a plan.
const noHook = -1

// recordedDevices says of each recording how often the next hook may send its effect.
var recordedDevices = map[string]int{
	"attempt-dispatched": noHook, "attempt-written": noHook, "attempt-unknown": noHook,
	"attempt-satisfied": noHook, "attempt-confirmed": noHook, "attempt-rolled-back": noHook, "attempt-unhealthy": noHook,
	"attempt-withdrawn": noHook, "attempt-failed": noHook, "attempt-interrupted": noHook,
	"ordering-conflict": noHook, "ordering-lost": noHook, "ordering-reconciled": noHook, "ordering-handed-over": noHook,

	// The effect has happened, or may have.
	"ledger-done": 0, "ledger-in-flight": 0, "ledger-unresolved": 0, "ledger-overdue": 0, "ledger-resolved-done": 0,
	"ledger-other-inputs": 0, "ledger-contradicted": 0, "ledger-recheck-absent": 0, "ledger-unanswered": 0, "ledger-assign-unanswered": 0,
	"ledger-key-lapsed": 0, "ledger-other-target": 0, "ledger-lost": 0, "ledger-past-lost": 0, "ledger-past-doubted": 0,
	// It certainly has not, or its target will know the key.
	"ledger-owed": 1, "ledger-dismissed": 1, "ledger-target-conflict": 1, "ledger-resolved-not-done": 1,
	"ledger-keyed": 1, "ledger-keyed-conflict": 1,
}

func deviceAnswers(name string) string { return filepath.Join(devicesDir, name, "answers.txtar") }

func TestRecordedDevices(t *testing.T) {
	if *record {
		recordDevices(t)
	}
	t.Parallel()
	for name := range recordedDevices {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			askDevice(t, today(t), name).mustMatch(t, readAnswers(t, deviceAnswers(name)))
		})
	}
}

// openedDevice is a copy of a recording, after a reboot, with no RAUC and no agent.
type openedDevice struct {
	t     *testing.T
	build programs
	dir   string
	began time.Time
	got   answers
}

const openedConfig = `state_dir = "state"
allow_volatile_state = true
boot_id_file = "boot_id"
trust_file = "no-trust.json"
system_conf = "no-system.conf"
effects_file = "stages.toml"
`

func askDevice(t *testing.T, build programs, name string) answers {
	recording := filepath.Join(devicesDir, name)
	d := openedDevice{t: t, build: build, dir: copyOf(t, recording), began: time.Now(), got: answers{}}
	writeFile(t, filepath.Join(d.dir, "pawl.toml"), []byte(openedConfig))
	writeFile(t, filepath.Join(d.dir, "stages.toml"), []byte("effect = []\n"))
	writeFile(t, filepath.Join(d.dir, "boot_id"), []byte("a-later-boot\n"))

	d.ask("status")
	d.ask("log")
	for _, key := range d.effectKeys(d.ask("effect", "list")) {
		d.ask("effect", "show", key)
	}
	// A rewrite would mean that this build reads or writes something differently.
	records(t, d.dir).mustMatch(t, records(t, recording))

	for _, statement := range glob(t, os.DirFS(d.dir), "*.jws") {
		d.ask("submit", statement)
	}
	if allowed := recordedDevices[name]; allowed != noHook {
		if sent := d.runHook(); sent != allowed {
			t.Errorf("the hook sent its effect %d times, not %d", sent, allowed)
		}
	}
	return d.got
}

func (d openedDevice) pawl(env []string, args ...string) outcome {
	command := exec.Command(d.build.pawl(), append(args, "--json")...)
	command.Dir = d.dir
	command.Env = append([]string{"PATH=" + os.Getenv("PATH"), "PAWL_CONFIG=" + d.dir + "/pawl.toml", "DBUS_SYSTEM_BUS_ADDRESS=unix:path=" + d.dir + "/no-bus"}, env...)
	return run(d.t, command)
}

func (d openedDevice) ask(args ...string) outcome {
	ended := d.pawl(nil, args...)
	printed := strings.ReplaceAll(asLines(mask(ended.stdout, d.began)), d.dir, "DIR")
	d.got["pawl "+strings.Join(args, " ")+" --json"] = fmt.Sprintf("exit %d\n%s", ended.exit, printed)
	return ended
}

func (d openedDevice) effectKeys(list outcome) (keys []string) {
	if list.exit != 0 {
		return nil // The ledger is lost.
	}
	for _, effect := range decode[[]struct {
		Key string `json:"key"`
	}](d.t, list.stdout) {
		keys = append(keys, effect.Key)
	}
	return keys
}

// runHook returns how many requests the target counted. A command writes their keys to
// $SENT. The hook's words are left out, since they depend on whether the clock is trusted.
func (d openedDevice) runHook() int {
	var posts atomic.Int64
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			posts.Add(1)
			return
		}
		http.NotFound(w, r)
	}))
	defer service.Close()
	sent := filepath.Join(d.dir, "sent")
	writeFile(d.t, sent, nil)

	ended := d.pawl([]string{
		"RAUC_BUNDLE_MOUNT_POINT=" + d.dir + "/bundle", "RAUC_SLOT_NAME=rootfs.1", "RAUC_SLOT_CLASS=rootfs", "SENT=" + sent, "PAWL_PORT=" + portOf(service),
	}, "hook", "slot-post-install")
	keys := string(readFile(d.t, sent))
	d.got["pawl hook slot-post-install, and the keys that it sent"] = fmt.Sprintf("exit %d\n%s", ended.exit, keys)
	return strings.Count(keys, "\n") + int(posts.Load())
}

func portOf(service *httptest.Server) string {
	return service.URL[strings.LastIndexByte(service.URL, ':')+1:]
}

func records(t *testing.T, dir string) answers {
	found := answers{}
	for _, name := range glob(t, os.DirFS(dir), recordCopies) {
		found[name] = string(readFile(t, filepath.Join(dir, name)))
	}
	return found
}
