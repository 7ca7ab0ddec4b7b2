package storage_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

const (
	withMirror = `mirror_dir = "$MIRROR/pawl"`
	// ledgeredBootEffect cannot run without the state.
	ledgeredBootEffect = `[[effect]]
name = "register"
class = "external"
once_per = "device"
on_unknown = "hold"
on = "boot"
run = ["true"]
`
)

func readOnly(d *device)   { d.data.SetReadOnly(d, true) }
func notMounted(d *device) { d.data.Hide(d) }

func misspell(right, wrong string) func(*device) {
	return func(d *device) { d.write("config.toml", strings.Replace(d.read("config.toml"), right, wrong, 1)) }
}

func TestAProvenSlotIsMarkedGoodWhateverAilsItsState(t *testing.T) {
	for name, c := range map[string]struct {
		setting string
		harm    func(*device)
		// status is what pawl status must say, where it can still read the state.
		status string
	}{
		"read-only":          {"", readOnly, "read-only file system"},
		"read-only mirror":   {withMirror, func(d *device) { d.mirror.SetReadOnly(d, true) }, "read-only file system"},
		"mirror not mounted": {withMirror, func(d *device) { d.mirror.Hide(d) }, "in memory"},
		"only the mirror":    {withMirror, notMounted, ""},
		"full, with a copy to repair": {"", func(d *device) {
			rigtest.Must(d, os.Remove(d.data.Dir+"/pawl/campaign.b"))
			d.data.Fill(d)
		}, "no space left"},
		"both logs damaged":    {"", func(d *device) { d.data.ClearInodes(d, "/pawl/log.a", "/pawl/log.b") }, ""},
		"both ledgers damaged": {"", func(d *device) { d.data.ClearInodes(d, "/pawl/ledger.a", "/pawl/ledger.b") }, ""},
		"no device_id_file":    {"", func(d *device) { d.write("config.toml", d.read("config.toml")+`device_id_file = "id"`) }, "device_id_file"},
		"state_dir misspelt":   {"", misspell("state_dir", "stat_dir"), ""},
		"no boot_id_file":      {"", misspell(`boot_id"`, `boot-id"`), ""},
		"all removed":          {"", func(d *device) { rigtest.Must(d, os.RemoveAll(d.data.Dir+"/pawl")) }, "reconciling"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDevice(t, c.setting)
			d.write("effects.toml", ledgeredBootEffect)
			d.update()
			d.rebootAfter(c.harm)
			d.awaitMarkedGood(rig.RootfsB)
			if c.status == "" {
				return
			}
			if status, _ := d.run("pawl", "status"); !strings.Contains(status, "Running") || !strings.Contains(status, c.status) {
				t.Errorf("pawl status lacks %q:\n%s", c.status, status)
			}
			d.must("pawl", "log")
			if output, err := d.run("pawl", "doctor"); err == nil || !strings.Contains(output, "fail  state") {
				t.Errorf("pawl doctor finds nothing wrong with the state:\n%s", output)
			}
		})
	}
}

func TestOnEveryBootloaderASlotOutlastsItsTriesAndYieldsToARescue(t *testing.T) {
	for _, backend := range rig.Backends {
		t.Run(fmt.Sprint(backend), func(t *testing.T) {
			d := newDeviceOn(t, backend)
			d.update()
			d.rebootAfter(readOnly)
			for range allTries {
				d.awaitLog("slot rootfs.1, version \\\"2.1\\\", passed its check")
				d.reboot()
			}
			d.awaitLog("passed its check")

			d.write("sick", "")
			d.reboot()
			d.awaitLog("health_command")
			rigtest.Must(t, d.board.InstallByHand(rigtest.Build(t, rig.Bundle{Version: "3.0"}).Path))
			rigtest.Must(t, os.Remove(d.path("sick")))
			d.awaitLog("passed its check")
			if d.reboot(); d.board.Booted() != rig.RootfsA {
				t.Errorf("slot %s boots in place of the rescue", d.board.Booted())
			}
		})
	}
}

func TestTheFleetHearsOfStateThatCannotBeWritten(t *testing.T) {
	var asked, told atomic.Bool
	fleet := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		report, _ := io.ReadAll(r.Body) // A part of it tells nothing.
		asked.Store(true)
		if bytes.Contains(report, []byte("state-unwritable")) {
			told.Store(true)
		}
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer fleet.Close()
	d := newDevice(t, fmt.Sprintf("fleet.url = %q", fleet.URL))
	rigtest.Eventually(t, "a check-in", asked.Load)
	d.rebootAfter(readOnly)
	d.awaitMarkedGood(rig.RootfsA)
	rigtest.Eventually(t, "the fleet to be told", told.Load)
}

func TestWithoutStateASlotMustStillBeHealthy(t *testing.T) {
	d := newDevice(t)
	d.write("sick", "")
	d.write("checks", "")
	d.rebootAfter(readOnly)
	rigtest.Eventually(t, "three checks", func() bool { return strings.Count(d.read("checks"), "\n") >= 3 })
	d.requireNotMarkedGood(rig.RootfsA)
	rigtest.Must(t, os.Remove(d.path("sick")))
	d.awaitMarkedGood(rig.RootfsA)
}

func TestTheOwnerConfirmsASlotWithoutState(t *testing.T) {
	d := newDevice(t, `confirm = "external"`)
	d.rebootAfter(readOnly)
	d.awaitLog("read-only file system")
	d.requireNotMarkedGood(rig.RootfsA)
	d.must("pawl", "confirm")
	d.awaitMarkedGood(rig.RootfsA)
	d.data.SetReadOnly(t, false)
	d.install() // It waits for the confirmation.
}

func TestTheAgentGoesOnOnceItsStateIsBack(t *testing.T) {
	d := newDevice(t)
	d.rebootAfter(readOnly)
	d.awaitMarkedGood(rig.RootfsA)
	d.data.SetReadOnly(t, false)
	d.update()
}

func TestUpdatesGoOnBesideFilesThatCannotBeOpened(t *testing.T) {
	d := newDevice(t)
	d.rebootAfter(func(d *device) {
		d.data.ClearInodes(d, "/pawl/log.b", "/pawl/campaign.a", "/pawl/identity.b", "/pawl/ledger.a", "/pawl/campaign.lock", "/pawl/agent.lock")
	})
	d.awaitMarkedGood(rig.RootfsA)
	d.update()
	if log := d.must("pawl", "log"); !strings.Contains(log, "log.b.spare takes its place") {
		t.Errorf("the log does not tell of the damage:\n%s", log)
	}
}

func TestANewSlotThatCannotWriteItsStateIsLeft(t *testing.T) {
	d := newDevice(t, `health_deadline = "200ms"`)
	d.install()
	d.rebootAfter(readOnly)
	rigtest.Eventually(t, "the agent to ask for a reboot", d.board.RebootRequested)
	if loader := d.bootloader(); loader.Primary != rig.RootfsA || loader.Good(rig.RootfsB) {
		t.Fatalf("the bootloader has %+v", loader)
	}

	// A bootloader that starts it again must not cause a loop of reboots.
	rigtest.Must(t, d.board.BootInto(rig.RootfsB))
	d.startAgent()
	d.awaitLog("stays up")
	if d.board.RebootRequested() {
		t.Error("the agent has asked for another reboot")
	}
	d.reboot()
	d.awaitMarkedGood(rig.RootfsA)
}

func TestANewSlotThatMisspellsStateDirIsLeft(t *testing.T) {
	d := newDevice(t, `health_deadline = "200ms"`)
	d.install()
	d.rebootAfter(misspell("state_dir", "statedir"))
	rigtest.Eventually(t, "the agent to ask for a reboot", d.board.RebootRequested)
	d.rebootAfter(misspell("statedir", "state_dir"))
	d.awaitStatus("generation 1  rolled-back")
}

func TestWithNoRecordOnlyEvidenceMarksASlotGood(t *testing.T) {
	t.Run("the factory's slot", func(t *testing.T) {
		d := newDevice(t)
		d.rebootAfter(notMounted)
		d.awaitMarkedGood(rig.RootfsA)
	})
	t.Run("a new slot", func(t *testing.T) {
		d := newDevice(t)
		d.install()
		d.rebootAfter(notMounted)
		d.awaitLog("nothing shows")
		if _, err := d.run("pawl", "confirm"); err == nil {
			t.Error("pawl confirm succeeds")
		}
		d.requireNotMarkedGood(rig.RootfsB)
	})
	t.Run("the last slot that boots", func(t *testing.T) {
		d := newDevice(t)
		d.update()
		d.install()
		d.board.PowerCut()
		notMounted(d)
		rigtest.Must(t, d.board.FallBack())
		d.startAgent()
		d.awaitMarkedGood(rig.RootfsB)
	})
}
