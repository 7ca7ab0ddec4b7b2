//go:build bench

package bench_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

// release is a plain bundle with one image of noise, on a web server.
type release struct {
	url      string
	artifact statement.Artifact
}

func newRelease(t *testing.T, imageBytes int64) release {
	rigtest.Require(t)
	content, bundle := t.TempDir(), filepath.Join(t.TempDir(), "update.raucb")
	write(t, content+"/manifest.raucm", "[update]\ncompatible="+rig.Compatible+"\nversion=2\n[bundle]\nformat=plain\n[image.rootfs]\nfilename=rootfs.img\n")
	image, err := os.Create(content + "/rootfs.img")
	rigtest.Must(t, err)
	_, err = io.CopyN(image, rand.NewChaCha8([32]byte{}), imageBytes)
	rigtest.Must(t, errors.Join(err, image.Close(), rig.Pack(content, bundle), os.Remove(image.Name())))

	file, err := os.Open(bundle)
	rigtest.Must(t, err)
	defer file.Close()
	sum := sha256.New()
	size, err := io.Copy(sum, file)
	rigtest.Must(t, err)
	server := httptest.NewServer(http.FileServer(http.Dir(filepath.Dir(bundle))))
	t.Cleanup(server.Close)
	return release{server.URL + "/update.raucb", statement.Artifact{SHA256: digest.Sum(sum), Size: size}}
}

// measure runs one install on a new board, which is gone before the next.
func (r release) measure(t *testing.T, name string, install func(board, release) float64) (figure float64) {
	passed := t.Run(name, func(t *testing.T) {
		d := newDevice(t)
		figure = install(d, r)
		loader, err := d.Bootloader()
		slot, statErr := os.Stat(d.SlotDevice(rig.RootfsB))
		rigtest.Must(t, errors.Join(err, statErr))
		if loader.Primary != rig.RootfsB || slot.Size() < r.artifact.Size*99/100 {
			t.Fatalf("%s is primary, and slot B has %d bytes", loader.Primary, slot.Size())
		}
	})
	if !passed {
		t.FailNow()
	}
	return figure
}

// submit returns when the agent asks for a reboot, which it does once it has saved "written".
func (d board) submit(r release) time.Duration {
	intent, err := statement.Sign(statement.Intent{
		Domain: d.signer.Trust.Domain, Generation: 1, Scope: statement.Scope{All: true}, Action: statement.Install, Artifact: r.artifact,
	}, d.signer.Signing)
	rigtest.Must(d.t, err)
	write(d.t, d.Path("1.jws"), intent.Compact)
	syscall.Sync()
	start := time.Now()
	run(d.t, d.command(pawl, "submit", "1.jws", "--bundle", r.url))
	for !d.RebootRequested() {
		if time.Sleep(2 * time.Millisecond); time.Since(start) > 10*time.Minute {
			d.t.Fatal(run(d.t, d.command(pawl, "status")))
		}
	}
	return time.Since(start)
}

func secondsWithPawl(d board, r release) float64 {
	d.startAgent()
	return d.submit(r).Seconds()
}

func secondsByHand(d board, r release) float64 {
	syscall.Sync()
	start := time.Now()
	run(d.t, d.command("sh", "-ec", `curl --silent --fail --noproxy '*' --output update.raucb "$1"
		echo "$2  update.raucb" | sha256sum --check
		sync update.raucb
		rauc install "$PWD/update.raucb"`, "sh", r.url, string(r.artifact.SHA256)))
	return time.Since(start).Seconds()
}

func TestSubmitToWritten(t *testing.T) {
	const rounds, target = 5, 1.0
	r := newRelease(t, 256*mebibyte)
	var withPawl, byHand []float64
	for range rounds {
		withPawl, byHand = append(withPawl, r.measure(t, "Pawl", secondsWithPawl)), append(byHand, r.measure(t, "by hand", secondsByHand))
	}
	t.Logf("seconds with Pawl %.2f, by hand %.2f", withPawl, byHand)
	ratio := median(withPawl) / median(byHand)
	record(t, result{
		"submit to written, 256 MiB", fmt.Sprintf("%.2f s, %.2f×", median(withPawl), ratio),
		fmt.Sprintf("%.2f s for curl, sha256sum, sync, rauc", median(byHand)), fmt.Sprintf("at most %.1f×", target), ratio <= target,
	})
}

func TestPeakMemory(t *testing.T) {
	const target = 1.1
	peak := func(d board, r release) float64 {
		agent := d.startAgent()
		d.submit(r)
		return memory(d.t, agent, "VmHWM")
	}
	small, large := newRelease(t, 100*mebibyte).measure(t, "100 MiB", peak), newRelease(t, 1024*mebibyte).measure(t, "1 GiB", peak)
	record(t, result{
		"peak memory, 1 GiB bundle", fmt.Sprintf("%.1f MiB, %.2f×", large, large/small), fmt.Sprintf("%.1f MiB with 100 MiB", small),
		fmt.Sprintf("at most %.1f×", target), large/small <= target,
	})
}
