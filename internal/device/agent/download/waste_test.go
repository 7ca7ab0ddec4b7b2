package download

import (
	"bytes"
	"net/http"
	"slices"
	"testing"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

// live wants the bundle for a month, and starts anew each day.
func (w *world) live(request Request) {
	w.options.WasteFile = w.TempDir() + "/waste"
	for range 30 {
		w.restart()
		w.after(day, request)
	}
}

func (w *world) expectSent(rounds int64) {
	w.Helper()
	if sent := w.sent.Load(); sent > rounds*bundleBytes+bundleBytes {
		w.Errorf("%.1f times the bundle's size has crossed the link, want about %d", float64(sent)/bundleBytes, rounds)
	}
}

func servingSince(modified func() time.Time, content []byte) http.HandlerFunc {
	return func(out http.ResponseWriter, request *http.Request) {
		http.ServeContent(out, request, "update.raucb", modified(), bytes.NewReader(content))
	}
}

func TestDownloadsInVainEndAndTakeARepair(t *testing.T) {
	damaged := slices.Clone(bundle)
	damaged[half] ^= 1
	for name, repair := range map[string]func(*world, *Request){
		"the file is replaced": func(w *world, _ *Request) {
			now := time.Now()
			w.serve(servingSince(func() time.Time { return now }, bundle))
		},
		"another location": func(w *world, request *Request) { w.serve(serving(bundle)); request.Location += ".new" },
		"another intent":   func(w *world, request *Request) { w.serve(serving(bundle)); request.Intent = digest.Of(nil) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				request := wanted
				w.serve(serving(damaged))
				w.live(request)
				w.expectProblem(0, request, reason.BundleMismatch, "after 3 downloads in vain")
				w.expectSent(usualRounds)
				repair(w, &request)
				w.expectBundle(day, request)
			})
		})
	}
}

func TestAServerThatNeverAnswersAlikeGetsOnlyAFewMoreRounds(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serve(servingSince(time.Now, otherBundle))
		w.live(wanted)
		w.expectProblem(0, wanted, reason.BundleMismatch, "stopped downloading")
		w.expectSent(maxRounds)
	})
}

func TestAStartThatIsSentAgainAndAgainCountsAsWaste(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serve(halfThen(breakOff))
		w.after(day, wanted)
		w.expectProblem(day, wanted, reason.Unreachable, "stopped downloading")
		if whole := len(slices.DeleteFunc(w.asked("Range"), func(asked string) bool { return asked != secondHalf })); whole > 2*usualRounds+2 {
			t.Errorf("the first half was sent %d times", whole)
		}
		w.serve(serving(bundle))
		w.expectBundle(day, wanted)
	})
}

func TestOutagesAndErrorPagesAreNoWaste(t *testing.T) {
	inWorld(t, func(w *world) {
		for _, trouble := range []http.HandlerFunc{nil, http.NotFound, unmeasured("text/plain", bundle[:recoveryBytes/2])} {
			w.serve(trouble)
			w.after(day, wanted)
		}
		w.serve(serving(bundle))
		w.expectBundle(time.Hour, wanted)
	})
}
