package download

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"pawl/internal/device/usage"
	"pawl/internal/wire/reason"
)

const stopped = "stopped fetching"

var damaged = slices.Concat(bundle[:half], []byte{^bundle[half]}, bundle[half+1:])

// live wants the bundle for three days, with a power cut every day.
func (w *world) live(request Request) {
	for range 3 {
		w.after(day, request)
		w.cutPower()
	}
}

// expectSent allows for heads, and for looks at the file's end.
func (w *world) expectSent(least, most float64) {
	w.Helper()
	if sent := float64(w.sent.Load()) / bundleBytes; sent < least || sent > most+0.25 {
		w.Errorf("%.2f times the bundle's size has crossed the link, want %v to %v", sent, least, most)
	}
}

func tagged(tag func() string, content []byte) http.HandlerFunc {
	return func(out http.ResponseWriter, request *http.Request) {
		out.Header().Set("ETag", `"`+tag()+`"`)
		http.ServeContent(out, request, "update.raucb", time.Time{}, bytes.NewReader(content))
	}
}

func TestOneWrongByteCostsTwoDownloadsAndTakesARepair(t *testing.T) {
	for name, repair := range map[string]func(*world, *Request){
		"the file is mended": func(w *world, _ *Request) { w.serve(tagged(func() string { return "mended" }, bundle)) },
		"another location":   func(w *world, request *Request) { w.serve(serving(bundle)); request.Location += ".new" },
		"a retry":            func(w *world, request *Request) { w.serve(serving(bundle)); request.Retry = "first" },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				request := wanted
				w.serve(serving(damaged))
				w.live(request)
				if state := w.cache.Want(request); !state.Stopped {
					w.Errorf("right after a reboot it stands at %+v", state)
				}
				w.serve(nil)
				w.expectProblem(time.Hour, request, reason.BundleMismatch, stopped)
				w.expectSent(2, 2)
				repair(w, &request)
				w.expectBundle(probeBackoff.limit, request)
			})
		})
	}
}

func TestEachRetryAllowsOneDownload(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serve(serving(damaged))
		request := wanted
		w.after(time.Hour, request)
		request.Retry = "first"
		w.live(request)
		w.expectProblem(0, request, reason.BundleMismatch, stopped)
		w.expectSent(3, 3)
	})
}

func TestNoFaultOfASourceCostsMoreThanTwoDownloads(t *testing.T) {
	var replies atomic.Int64
	cutAt := func(bytes int) http.HandlerFunc {
		return func(out http.ResponseWriter, request *http.Request) {
			request = request.Clone(request.Context())
			request.Header.Del("Range")
			serving(bundle)(&breaking{out, bytes}, request)
		}
	}
	for name, server := range map[string]http.HandlerFunc{
		"it never answers alike":       tagged(func() string { return fmt.Sprint(replies.Add(1)) }, damaged),
		"a byte too few":               serving(bundle[1:]),
		"a byte too many":              serving(slices.Concat(bundle, []byte{0})),
		"a byte too few, in chunks":    unmeasured("application/octet-stream", bundle[1:]),
		"no ranges, and a cut at 90%":  cutAt(bundleBytes * 9 / 10),
		"no ranges, and a cut at 3%":   cutAt(bundleBytes * 3 / 100),
		"no ranges, and it falls mute": halfThen(hang),
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.serve(server)
				w.after(day, wanted)
				w.cutPower()
				if state := w.after(day, wanted); !state.Stopped {
					w.Errorf("it stands at %+v", state)
				}
				w.expectSent(0, 2.25)
				w.serve(serving(bundle))
				request := wanted
				request.Retry = "first"
				w.expectBundle(0, request)
			})
		})
	}
}

func TestPowerCutsInTheMiddleOfEachDownloadDoNotStartTheCountAgain(t *testing.T) {
	for name, server := range map[string]http.HandlerFunc{"ranges": serving(damaged), "none": unmeasured("application/octet-stream", bundle)} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.options.BytesPerSecond = bundleBytes / 10
				w.restart()
				w.serve(server)
				for range 12 {
					w.after(3*time.Second, wanted)
					w.cutPower()
				}
				if state := w.cache.Want(wanted); !state.Stopped {
					w.Errorf("it stands at %+v", state)
				}
				w.expectSent(0.9, 2)
			})
		})
	}
}

func TestOutagesAndErrorPagesAreNotTheSourcesFault(t *testing.T) {
	inWorld(t, func(w *world) {
		for _, trouble := range []http.HandlerFunc{nil, http.NotFound, unmeasured("text/plain", bundle[:recoveryBytes/2])} {
			w.serve(trouble)
			w.after(day, wanted)
		}
		w.serve(serving(bundle))
		w.expectBundle(time.Hour, wanted)
	})
}

func TestCountIsExactAfterPowerCutsAndTakesFewWrites(t *testing.T) {
	inWorld(t, func(w *world) {
		w.options.BytesPerSecond = bundleBytes / 10
		w.restart()
		for range 3 {
			w.after(3*time.Second, wanted)
			w.cutPower()
		}
		w.expectBundle(time.Minute, wanted)
		time.Sleep(day)
		if total, saves := w.usage.saved.TotalBytes, w.usage.saves; total != bundleBytes || saves > 8 {
			w.Errorf("%d bytes are counted, in %d saves", total, saves)
		}
	})
}

func TestBudget(t *testing.T) {
	second := requestFor(otherBundle, bundleURL)
	spendMost := func(w *world) {
		w.options.Budget = usage.Budget{Bytes: bundleBytes * 3 / 2, Period: 3 * time.Hour}
		w.restart()
		w.expectBundle(0, wanted)
		w.serve(serving(otherBundle))
		w.cutPower()
	}
	for name, test := range map[string]func(*world){
		"holds until there is room, and says when": func(w *world) {
			w.trusted = true
			spendMost(w)
			w.expectProblem(179*time.Minute, second, reason.OverDataBudget, "fetching 1.0 MB would pass the data budget of 1.6 MB in 3 hours; it will fit at 2000-01-01T03:01:00Z")
			w.expectSent(1, 1)
			if changes, saves := w.changes.Load(), w.usage.saves; changes != 1 || saves > 3 {
				w.Errorf("the wait took %d changes and %d saves", changes, saves)
			}
			w.expectBundle(2*time.Minute, second)
		},
		"ends for a device with no calendar that is never on for long": func(w *world) {
			spendMost(w)
			w.expectProblem(0, second, reason.OverDataBudget, "has run for up to 3 hours more")
			boots := 0
			for ; w.after(20*time.Minute, second).Path == "" && boots < 30; boots++ {
				w.cutPower()
			}
			if boots < 8 || boots > 18 {
				w.Errorf("it took %d boots of 20 minutes", boots)
			}
		},
		"gives way to a waiver": func(w *world) {
			spendMost(w)
			waived := second
			waived.BudgetWaived = true
			w.expectBundle(0, waived)
		},
		"says that a bundle never fits, and lets a cached one pass": func(w *world) {
			w.options.Budget = usage.Budget{Period: day}
			w.restart()
			w.expectProblem(time.Hour, second, reason.OverDataBudget, "never")
			w.leave(wholeName(wanted), bundle)
			w.expectBundle(0, wanted)
			w.expectRanges()
		},
		"counts what came in vain": func(w *world) {
			w.options.Budget = usage.Budget{Bytes: bundleBytes * 3 / 2, Period: day}
			w.restart()
			w.serve(serving(damaged))
			w.expectProblem(time.Hour, wanted, reason.OverDataBudget, "")
			w.expectSent(1, 1)
		},
	} {
		t.Run(name, func(t *testing.T) { inWorld(t, test) })
	}
}
