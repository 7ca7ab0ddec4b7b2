package download

import (
	"testing"
	"testing/synctest"
	"time"

	"pawl/internal/wire/reason"
)

func TestACancelledDownloadGoesOnForTheNextCampaign(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serve(halfThen(hang))
		w.after(0, wanted)
		for _, had := range []int64{half, bundleBytes} {
			w.cache.KeepWithSpares()
			w.cutPower()
			w.cache.KeepWithSpares()
			time.Sleep(time.Hour)
			w.expectReceived(wanted, had)
			w.serve(serving(bundle))
			w.expectBundle(0, wanted)
		}
		w.expectRanges("", secondHalf)
	})
}

func TestASpareGivesWay(t *testing.T) {
	newer := requestFor(otherBundle, bundleURL)
	for name, test := range map[string]func(*world){
		"to another bundle": func(w *world) {
			w.free.Store(half)
			w.serve(serving(otherBundle))
			w.after(0, newer)
			w.expectFiles()
		},
		"to another program": func(w *world) {
			w.free.Store(999)
			time.Sleep(spareRecheck)
			synctest.Wait()
			w.expectFiles()
		},
		"not to a bundle that would not fit even so": func(w *world) {
			w.free.Store(half)
			w.expectProblem(time.Minute, Request{SHA256: newer.SHA256, Size: 2 * bundleBytes, Location: bundleURL}, reason.CacheFull, "")
			w.expectFiles(wholeName(wanted))
		},
		"not once it is wanted again": func(w *world) {
			w.expectBundle(0, wanted)
			w.free.Store(0)
			w.expectBundle(time.Minute, wanted)
			w.expectRanges()
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.options.KeepFreeBytes = 1000
				w.restart()
				w.leave(wholeName(wanted), bundle)
				w.cache.KeepWithSpares()
				test(w)
			})
		})
	}
}
