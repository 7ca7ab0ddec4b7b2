package download

import (
	"context"
	"fmt"
	"net/http"
	"os"

	"github.com/go-json-experiment/json"

	"pawl/internal/platform/smallfile"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

const (
	// usualRounds is how many times its size a bundle may be fetched in vain. Each change to the
	// file on its server allows one more, up to maxRounds, since some servers never answer alike.
	usualRounds, maxRounds = 3, 10
	// sampleBytes of a bundle's end are part of its signature, and so differ in any other bundle.
	sampleBytes = 1 << 10
)

// waste is what one request has fetched in vain. It is saved, so that a device which is
// often restarted does not begin anew each time.
type waste struct {
	// Request is a digest, since a location may hold a password.
	Request digest.SHA256 `json:"request"`
	Bytes   int64         `json:"bytes"`
	// Allowed is how high Bytes may go.
	Allowed int64 `json:"allowed"`
	// File tells the file that the server had at the last round from any other.
	File digest.SHA256 `json:"file,omitempty"`
	// Cause is why that round was in vain.
	Cause reason.Reason `json:"cause"`
}

// admit decides whether a server that has this file is asked for it again.
func (w *waste) admit(file digest.SHA256, size int64) bool {
	if file != w.File {
		w.File, w.Allowed = file, min(max(w.Allowed, w.Bytes+size), maxRounds*size)
	}
	return w.Bytes < w.Allowed
}

func (t *transfer) loadWaste() {
	id := digest.Of(fmt.Append(nil, t.Intent, t.SHA256, t.Location))
	content, _ := smallfile.Read(t.cache.options.WasteFile, smallfile.Document) // A lost count costs a few rounds.
	if json.Unmarshal(content, &t.waste) != nil || t.waste.Request != id {
		t.waste = waste{Request: id, Allowed: usualRounds * t.Size}
	}
}

// noteWaste counts a try that failed and brought the download no further. An error page does not count.
func (t *transfer) noteWaste(ctx context.Context, bytes int64, cause *reason.Reason) {
	if bytes < min(recoveryBytes, t.Size) {
		return
	}
	t.waste.Bytes, t.waste.Cause = t.waste.Bytes+bytes, *cause
	if content, err := json.Marshal(t.waste); err == nil && t.cache.options.WasteFile != "" {
		_ = t.modify(ctx, func() error { return os.WriteFile(t.cache.options.WasteFile, content, 0o600) }) // This process still counts.
	}
}

// checkWaste refuses a round after the last. It then costs a look at the end of the server's file.
func (t *transfer) checkWaste(ctx context.Context) error {
	server, isRemote := t.source.(*remote)
	if mayBeLast := t.waste.Bytes+t.Size >= t.waste.Allowed; !isRemote || !mayBeLast {
		return nil
	}
	file, err := server.identify(ctx)
	if err != nil || t.waste.admit(file, t.Size) {
		return err
	}
	cause := t.waste.Cause
	stopped := cause.Code.Because("%s; after %d downloads in vain, the device has stopped downloading it", cause.Text, t.waste.Bytes/t.Size)
	if t.waste.Bytes >= maxRounds*t.Size {
		return retryError{stopped.Then("give the bundle another location, or start a new campaign"), refetchBackoff(t.Size)}
	}
	return retryError{stopped.Then("replace the file on the server, give the bundle another location, or start a new campaign"), refetchBackoff(t.Size)}
}

// identify sums up what can be learnt cheaply of the server's file.
func (r *remote) identify(ctx context.Context) (digest.SHA256, error) {
	sample, response, err := r.askForTail(ctx, min(sampleBytes, r.size)) //nolint:bodyclose // It is closed.
	if err != nil {
		return "", err
	}
	if _, err := r.checkResponse(response, 0, false); response.StatusCode != http.StatusPartialContent && err != nil {
		return "", err
	}
	return digest.Of(fmt.Append(sample, response.StatusCode, response.Header["Etag"], response.Header["Last-Modified"])), nil
}
