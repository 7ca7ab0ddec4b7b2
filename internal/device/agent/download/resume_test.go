package download

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"pawl/internal/wire/reason"
)

var secondHalf = fmt.Sprintf("bytes=%d-", half)

func TestDownloadResumesAfterALongOutage(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serve(halfThen(breakOff))
		w.expectProblem(0, wanted, reason.Unreachable, "the connection broke")
		w.serve(nil)
		w.expectProblem(7*day, wanted, reason.Unreachable, "network is unreachable")
		w.expectReceived(wanted, half)
		if changes := w.changes.Load(); changes != 2 {
			w.Errorf("two faults were announced %d times", changes)
		}

		w.serve(serving(bundle))
		w.expectBundle(5*time.Minute, wanted)
		w.expectRanges("", secondHalf)
		w.expectFiles(wholeName(wanted))
	})
}

func TestDownloadResumesAfterARestartAndFromAnotherLocation(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serve(halfThen(hang))
		w.after(0, wanted)
		w.restart()
		w.serve(serving(bundle))
		w.expectBundle(0, requestFor(bundle, "http://mirror.test/update.raucb"))
		w.expectRanges("", secondHalf)
	})
}

func TestSilentServerIsGivenUpAndAskedAgain(t *testing.T) {
	for name, silent := range map[string]http.HandlerFunc{
		"before the head": func(_ http.ResponseWriter, request *http.Request) { hang(request) },
		"in the body":     halfThen(hang),
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.serve(silent)
				w.expectProblem(stallTimeout, wanted, reason.Unreachable, "no answer in time")
				w.serve(serving(bundle))
				w.expectBundle(time.Second, wanted)
			})
		})
	}
}

func TestFlakyLinkThatMakesProgressDoesNotBackOff(t *testing.T) {
	const pieces = 32
	inWorld(t, func(w *world) {
		w.serve(func(out http.ResponseWriter, request *http.Request) {
			serving(bundle)(&breaking{out, bundleBytes / pieces}, request)
		})
		w.expectBundle(pieces*time.Second, wanted)
		if sent := w.sent.Load(); sent > bundleBytes*101/100 {
			w.Errorf("%d bytes crossed the link for a bundle of %d", sent, bundleBytes)
		}
		if changes := w.changes.Load(); changes != 2 {
			w.Errorf("one flaky link and the end were announced %d times", changes)
		}
	})
}

// breaking breaks the connection after some bytes of the body.
type breaking struct {
	http.ResponseWriter
	left int
}

func (b *breaking) Write(content []byte) (int, error) {
	n, err := b.ResponseWriter.Write(content[:min(len(content), b.left)])
	if b.left -= n; b.left == 0 {
		_ = http.NewResponseController(b.ResponseWriter).Flush()
		panic(http.ErrAbortHandler)
	}
	return n, err
}

func TestServersThatMishandleRanges(t *testing.T) {
	// answering replaces the range that is asked for, if any.
	answering := func(instead func(from int) string) http.HandlerFunc {
		return func(out http.ResponseWriter, request *http.Request) {
			request = request.Clone(request.Context())
			var from int
			if _, err := fmt.Sscanf(request.Header.Get("Range"), "bytes=%d-", &from); err == nil {
				request.Header.Set("Range", instead(from))
			}
			serving(bundle)(out, request)
		}
	}
	for name, test := range map[string]struct {
		server http.HandlerFunc
		ranges []string
	}{
		"ignores them":       {answering(func(int) string { return "" }), []string{secondHalf}},
		"gives no length":    {unmeasured("application/octet-stream", bundle), []string{secondHalf}},
		"starts too early":   {answering(func(int) string { return "bytes=100-" }), []string{secondHalf}},
		"starts too late":    {answering(func(from int) string { return fmt.Sprintf("bytes=%d-", from+1) }), []string{secondHalf, ""}},
		"ends too early":     {answering(func(int) string { return "bytes=0-99" }), []string{secondHalf, ""}},
		"cannot satisfy one": {answering(func(int) string { return "bytes=99999999-" }), []string{secondHalf, ""}},
		"caps them": {
			answering(func(from int) string { return fmt.Sprintf("bytes=%d-%d", from, from+half/2-1) }),
			[]string{secondHalf, fmt.Sprintf("bytes=%d-", half+half/2)},
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.leave(partName(wanted), bundle[:half])
				w.serve(test.server)
				w.expectBundle(0, wanted)
				w.expectRanges(test.ranges...)
			})
		})
	}
}

func TestWhatAPowerCutLeavesInTheCache(t *testing.T) {
	for name, test := range map[string]struct {
		file    string
		content []byte
		ranges  []string
	}{
		"an empty start":            {partName(wanted), nil, []string{""}},
		"a start with zeroed pages": {partName(wanted), make([]byte, half), []string{secondHalf, ""}},
		"all of it, not renamed":    {partName(wanted), bundle, nil},
		"more than all of it":       {partName(wanted), slices.Concat(bundle, []byte("x")), []string{""}},
		"the bundle":                {wholeName(wanted), bundle, nil},
		"a damaged bundle":          {wholeName(wanted), otherBundle, []string{""}},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.leave(test.file, test.content)
				w.expectBundle(0, wanted)
				w.expectRanges(test.ranges...)
				w.expectFiles(wholeName(wanted))
			})
		})
	}
}
