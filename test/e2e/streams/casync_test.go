package streams_test

import (
	"crypto/rand"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pawl/internal/wire/reason"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

// casyncBundle writes 2.0.raucb and 2.0.castr into a new directory, and returns that and the image.
func casyncBundle(t *testing.T, format string) (dir, image string) {
	if _, err := exec.LookPath("casync"); err != nil {
		rigtest.Unavailable(t, "casync is not installed")
	}
	rigtest.Require(t)
	dir, content, image := t.TempDir(), t.TempDir(), strings.Repeat("rootfs 2.0 in ch", 256)
	var padding [8192]byte // RAUC refuses a filesystem of a single block.
	rand.Read(padding[:])
	for path, text := range map[string]string{
		dir + "/image": image, content + "/padding": string(padding[:]),
		content + "/manifest.raucm": "[update]\ncompatible=" + rig.Compatible + "\nversion=2.0\n[bundle]\nformat=" + format +
			"\n[image.rootfs]\nfilename=rootfs.img.caibx\n",
	} {
		rigtest.Must(t, os.WriteFile(path, []byte(text), 0o644))
	}
	rigtest.Must(t, exec.Command("casync", "make", "--store", dir+"/2.0.castr", content+"/rootfs.img.caibx", dir+"/image").Run())
	rigtest.Must(t, rig.Pack(content, dir+"/2.0.raucb"))
	return dir, image
}

func TestACasyncBundleWaitsForItsChunksAndStaysWithThem(t *testing.T) {
	d := newDevice(t, rig.Options{})
	dir, image := casyncBundle(t, "plain")
	store := filepath.Join(dir, "2.0.castr")
	rigtest.Must(t, os.Rename(store, store+".not-yet"))
	d.start("")
	d.order(dir+"/2.0.raucb", dir+"/2.0.raucb")
	if hold := *d.awaitHold(reason.ChunksMissing).Hold; !strings.Contains(hold, store) {
		t.Errorf("the hold does not say where the chunks belong: %s", hold)
	}
	rigtest.Must(t, os.Rename(store+".not-yet", store))
	d.awaitWritten(image)
}

func TestADownloadedCasyncBundleUsesTheStoreOfSystemConf(t *testing.T) {
	dir, image := casyncBundle(t, "plain")
	d := newDevice(t, rig.Options{SystemConf: "[casync]\nstorepath=" + dir + "/2.0.castr"})
	d.start("")
	d.order(dir+"/2.0.raucb", serveHTTP(t, serving(dir+"/2.0.raucb")).URL+"/2.0.raucb")
	d.awaitWritten(image)
}

func TestADownloadedCasyncBundleWithNoStoreCostsNoAttempt(t *testing.T) {
	d := newDevice(t, rig.Options{})
	dir, _ := casyncBundle(t, "plain")
	d.start("")
	d.order(dir+"/2.0.raucb", serveHTTP(t, http.FileServer(http.Dir(dir)).ServeHTTP).URL+"/2.0.raucb")
	if status := d.awaitHold(reason.ChunksMissing); len(status.Attempts) > 0 || d.board.InstallsStarted() > 0 {
		t.Errorf("the attempts are %+v", status.Attempts)
	}
}

func TestACasyncBundleIsStreamedOnlyFromBesideItsChunks(t *testing.T) {
	requireStreaming(t)
	dir, _ := casyncBundle(t, "verity")
	hash := manifestHashOf(t, dir+"/2.0.raucb")
	for name, streamed := range map[string]bool{"2.0.raucb": true, "2.0.raucb?signature=1": false} {
		t.Run(name, func(t *testing.T) {
			d := newDevice(t, rig.Options{})
			cdn := serveHTTP(t, refusingRAUC(http.FileServer(http.Dir(dir)).ServeHTTP))
			d.start("")
			d.order(dir+"/2.0.raucb", cdn.URL+"/"+name, "--manifest-hash", hash)
			status := d.awaitHold(reason.StreamFailed)
			if asked := len(cdn.seen(fromRAUC)) > 0; asked != streamed || status.Desired.AttemptsLeft != 1 {
				t.Errorf("RAUC asked: %t; %d attempts are left, and the hold is: %s", asked, status.Desired.AttemptsLeft, *status.Hold)
			}
		})
	}
}
