package download

import (
	"fmt"
	"testing"
	"testing/fstest"
	"time"

	"pawl/internal/device/usage"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// kernelHasRead sets the SIMULATED kernel's count of NBD, beside that of a disk.
func (w *world) kernelHasRead(bytes int) {
	w.cache.root = fstest.MapFS{"proc/diskstats": {Data: fmt.Appendf(nil, " 179 0 mmcblk0 9 0 %d 1\n  43 0 nbd0 9 0 %d 1\n  43 32 nbd1 0 0 0 0\n", 7*bytes, bytes/512)}}
}

func (w *world) stream(bytes int, writing bool, failure *reason.Reason) {
	w.Helper()
	if state, admitted := w.cache.AdmitStream(wanted); !admitted {
		w.Fatalf("the stream is refused: %+v", state)
	}
	w.kernelHasRead(4096)
	w.cache.BeginStream(wanted, "attempt")
	w.kernelHasRead(4096 + bytes)
	w.cache.Tally(func(statement.AttemptID) (bool, *reason.Reason) { return writing, failure })
}

func TestAStreamCountsWhatTheKernelReadAndMustFitWhole(t *testing.T) {
	inWorld(t, func(w *world) {
		w.options.Budget = usage.Budget{Bytes: bundleBytes + 10_000, Period: day}
		w.restart()
		w.stream(8192, false, nil)
		w.stream(8192, false, nil)
		state, admitted := w.cache.AdmitStream(wanted)
		if total := w.usage.saved.TotalBytes; total != 16384 || admitted || state.Problem.Code != reason.OverDataBudget {
			w.Errorf("%d bytes are counted, and the next stream stands at %+v", total, state)
		}
		w.expectRanges()
	})
}

func TestAStreamThatKeepsFailingStopsUntilItsFileChanges(t *testing.T) {
	inWorld(t, func(w *world) {
		failure := reason.InstallFailed.Because("Input/output error")
		w.stream(bundleBytes*3/4, true, nil)
		w.cutPower()
		w.cache.Tally(func(statement.AttemptID) (bool, *reason.Reason) { return false, failure })
		if total := w.usage.saved.TotalBytes; total < bundleBytes*3/4 || total > bundleBytes*7/8 {
			w.Errorf("%d bytes are counted for a stream that a power cut ended", total)
		}
		w.stream(bundleBytes*3/4, false, failure)
		w.cache.AdmitStream(wanted)
		time.Sleep(day)
		if state, admitted := w.cache.AdmitStream(wanted); admitted || !state.Stopped {
			w.Fatalf("a third stream stands at %+v", state)
		}
		w.serve(tagged(func() string { return "mended" }, bundle))
		time.Sleep(day)
		w.stream(bundleBytes, false, nil)
		w.expectFiles()
	})
}
