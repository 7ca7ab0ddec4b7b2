package download

import (
	"bytes"
	"crypto/sha256"
	"io"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/test/rig/rigtest"
)

func TestNothingIsFetchedUntilThereIsRoom(t *testing.T) {
	inWorld(t, func(w *world) {
		w.options.KeepFreeBytes = 1000
		w.restart()
		w.leave(partName(wanted), bundle[:half])
		w.free.Store(half + 999)
		w.expectProblem(time.Hour, wanted, reason.CacheFull, w.options.Dir)
		w.expectRanges()
		w.free.Store(half + 1000)
		w.expectBundle(10*time.Second, wanted)
	})
}

func TestDownloadYieldsWhenOthersFillTheDisk(t *testing.T) {
	inWorld(t, func(w *world) {
		large := noise(3, 3*writebackBytes)
		request := requestFor(large, bundleURL)
		w.serve(func(out http.ResponseWriter, request *http.Request) {
			w.free.Store(0)
			serving(large)(out, request)
		})
		w.expectProblem(time.Minute, request, reason.CacheFull, "no room")
		if got := Received(w.options.Dir, request.SHA256); got == 0 || got > writebackBytes+chunkBytes {
			w.Errorf("the cache took %d bytes", got)
		}
		w.serve(serving(large))
		w.free.Store(request.Size)
		w.expectBundle(10*time.Second, request)
	})
}

func TestFreeSpaceIsTheDisksOwn(t *testing.T) {
	inWorld(t, func(w *world) {
		w.cache.freeBytes = freeBytes
		w.expectProblem(0, Request{SHA256: wanted.SHA256, Size: 1 << 60, Location: bundleURL}, reason.CacheFull, "no room")
		w.expectBundle(0, wanted)
	})
}

func TestUnusableCacheIsNamedAndTriedAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		rigtest.Must(w, os.WriteFile(w.options.Dir, nil, 0o600))
		w.expectProblem(time.Minute, wanted, reason.CacheUnwritable, "not a directory")
		rigtest.Must(w, os.Remove(w.options.Dir))
		w.expectBundle(5*time.Minute, wanted)
	})
}

func TestSupersededDownloadStopsAtOnce(t *testing.T) {
	newer := requestFor(otherBundle, "http://bundles.test/newer.raucb")
	for name, supersede := range map[string]func(*world){
		"by a tombstone": func(w *world) {
			w.cache.Keep()
			w.expectFiles()
		},
		"by another bundle": func(w *world) {
			w.expectBundle(0, newer)
			w.cache.Keep(newer.SHA256)
			w.expectFiles(wholeName(newer))
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				var hungUp atomic.Bool
				w.serve(halfThen(func(request *http.Request) { hang(request); hungUp.Store(true) }))
				w.after(0, wanted)
				w.serve(serving(otherBundle))
				supersede(w)
				if synctest.Wait(); !hungUp.Load() {
					w.Error("the old connection is still open")
				}
				before := len(w.asked("Range"))
				if time.Sleep(day); len(w.asked("Range")) != before {
					w.Error("the old download was tried again")
				}
				w.expectReceived(wanted, 0)
			})
		})
	}
}

func TestKeepDeletesOnlyOtherBundles(t *testing.T) {
	inWorld(t, func(w *world) {
		other, third := requestFor(otherBundle, bundleURL), requestFor([]byte("third"), bundleURL)
		for _, name := range []string{partName(wanted), wholeName(other), wholeName(third), partName(third), "update.raucb", "notes.part"} {
			w.leave(name, bundle[:half])
		}
		w.cache.Keep(wanted.SHA256, other.SHA256)
		w.expectFiles(partName(wanted), wholeName(other), "update.raucb", "notes.part")
	})
}

func TestBundleThatChangesInTheCacheIsFetchedAgain(t *testing.T) {
	for name, spoil := range map[string]func(path string) error{
		"deleted":   os.Remove,
		"truncated": func(path string) error { return os.Truncate(path, half) },
		"rewritten": func(path string) error {
			defer os.Chtimes(path, time.Time{}, time.Unix(1, 0)) //nolint:errcheck // The disk's clock is too coarse to tell by itself.
			return os.WriteFile(path, otherBundle, 0o600)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				rigtest.Must(w, spoil(w.after(0, wanted).Path))
				if state := w.cache.Want(wanted); state.Path != "" {
					w.Error("the spoilt file was handed out")
				}
				w.expectBundle(0, wanted)
			})
		})
	}
}

// RAUC makes the same check with a lease, and refuses the bundle if it fails.
func TestBundleIsNotOpenForWritingWhenHandedOut(t *testing.T) {
	inWorld(t, func(w *world) {
		file, err := os.Open(w.after(0, wanted).Path)
		rigtest.Must(w, err)
		defer file.Close()
		_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
		rigtest.Must(w, err)
	})
}

func TestMemoryDoesNotGrowWithTheBundle(t *testing.T) {
	const copies = 48
	sum := sha256.New()
	for range copies {
		sum.Write(bundle)
	}
	inWorld(t, func(w *world) {
		w.serve(func(out http.ResponseWriter, _ *http.Request) {
			for range copies {
				_, _ = io.Copy(out, bytes.NewReader(bundle))
			}
		})
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		state := w.after(0, Request{SHA256: digest.Sum(sum), Size: copies * bundleBytes, Location: bundleURL})
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; state.Path == "" || allocated > 4*bundleBytes {
			w.Errorf("%d MiB ended in %+v and allocated %d bytes", copies, state, allocated)
		}
	})
}

func TestLocalBundleIsCopiedOnceItIsAllThere(t *testing.T) {
	inWorld(t, func(w *world) {
		path := w.TempDir() + "/on a stick.raucb"
		request := requestFor(bundle, "file://"+strings.ReplaceAll(path, " ", "%20"))
		w.options.BytesPerSecond = 1
		w.restart()
		w.expectProblem(time.Hour, request, reason.BundleUnavailable, path+" does not exist")
		rigtest.Must(w, syscall.Mkfifo(path, 0o600))
		w.expectProblem(time.Minute, request, reason.BundleUnavailable, "not a regular file")
		replace := func(content []byte) {
			rigtest.Must(w, os.WriteFile(path+".new", content, 0o600))
			rigtest.Must(w, os.Rename(path+".new", path))
		}
		replace(bundle[:half])
		w.expectProblem(time.Minute, request, reason.BundleMismatch, "1048576 bytes")
		replace(otherBundle)
		w.expectProblem(time.Minute, request, reason.BundleMismatch, "another digest")
		w.expectFiles()
		replace(bundle)
		w.expectBundle(10*time.Second, request)

		rigtest.Must(w, os.Remove(path))
		w.restart()
		w.expectBundle(0, request)
	})
}

func TestBadRequestsAreRefusedAtOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		for _, location := range []string{"", "update.raucb", "ftp://secret@host/x", "http://", "file://host/x", "file:x", "http://user:secret@[::1/x"} {
			w.expectProblem(0, requestFor(bundle, location), reason.BadLocation, "")
			if err := CheckLocation(location); !reason.Is(err, reason.BadLocation) || strings.Contains(err.Error(), "secret") {
				w.Errorf("CheckLocation(%q) gave %v", location, err)
			}
		}
		w.expectProblem(0, Request{SHA256: "../../etc/passwd", Size: 1, Location: bundleURL}, reason.Failure, "no bundle has")
		w.expectProblem(0, Request{SHA256: wanted.SHA256, Location: bundleURL}, reason.Failure, "no bundle has")
		w.expectRanges()

		w.expectBundle(0, wanted)
		w.expectProblem(0, Request{SHA256: wanted.SHA256, Size: half, Location: bundleURL}, reason.BundleMismatch, "not the 524288")
	})
}
