package download

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"

	"pawl/internal/device/usage"
	"pawl/internal/platform/clock"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

const (
	// sampleBytes of a bundle's end are part of its signature, and so differ in any other bundle.
	sampleBytes = 1 << 10
	// confirmPause lies between the two looks that show a file to have changed. Last-Modified counts seconds.
	confirmPause = 2 * time.Second
)

// probeBackoff paces the looks at a source that has been given up. Each costs a few kilobytes.
var probeBackoff = backoff{initial: 4 * time.Second, limit: 6 * time.Hour, inVain: true}

func (r Request) id() usage.SourceID {
	return usage.SourceID(digest.Of([]byte(string(r.SHA256) + r.Location)))
}

// sourceOf makes the request's location the one that is counted.
func (m *meter) sourceOf(request Request) *usage.Source {
	source := &m.record.Source
	if id := request.id(); source.ID != id {
		*source = usage.NewSource(id, request.SHA256, request.Size, request.Retry)
	}
	source.TakeRetry(request.Retry, request.Size)
	return source
}

// withSource calls use unless the transfer has been stopped, when the count may be another's.
func (t *transfer) withSource(ctx context.Context, use func(*usage.Source)) {
	m := &t.cache.meter
	m.with(func(*usage.Record) {
		if ctx.Err() == nil {
			use(m.sourceOf(t.Request))
		}
	})
}

// Refusal is how a request would stand before its first byte. It starts nothing.
func (c *Cache) Refusal(request Request) State { return stateAfter(c.refusal(request)) }

// refusal says, without the network, why a server must not be asked for the rest of a bundle.
func (c *Cache) refusal(request Request) (refusal error) {
	_, address, _ := parseLocation(request.Location)
	var cached int64
	if !request.streamed {
		cached = Received(c.options.Dir, request.SHA256)
	}
	if address == nil || cached >= request.Size {
		return nil
	}
	m := &c.meter
	m.with(func(r *usage.Record) {
		source := m.sourceOf(request)
		cost := source.Cost(request.Size, cached)
		if !source.Allows(cost) {
			refusal = retryError{givenUp(source), probeBackoff}
		} else if wait, ever := r.Wait(cost, c.options.Budget, m.now); !request.BudgetWaived && (wait > 0 || !ever) {
			refusal = retryError{overBudget(cost, c.options.Budget, wait, ever, m.now), localBackoff}
			if ever && r.MustKeepUptime(c.options.Budget, m.now) {
				m.save(0)
			}
		}
	})
	return refusal
}

func givenUp(source *usage.Source) *reason.Reason {
	cause := source.Cause
	if cause.Code == "" {
		cause = *reason.BundleUnavailable.Because("bundle %s has not arrived whole", source.Bundle.Short())
	}
	return cause.Code.Because("%s; after %s in vain, the device has stopped fetching it", reason.Clip(cause.Text, reason.MaxTextBytes/2), humanize.Bytes(uint64(source.FetchedBytes))).
		Then("mend the file or its server, give the bundle another location, or run: pawl retry")
}

// overBudget words the hold so that it changes seldom, since each change is a write and a report.
func overBudget(cost int64, budget usage.Budget, wait time.Duration, ever bool, now clock.Instant) *reason.Reason {
	why := func(when string) *reason.Reason {
		return reason.OverDataBudget.Because("fetching %s would pass the data budget of %s in %s; %s",
			humanize.Bytes(uint64(cost)), humanize.Bytes(uint64(budget.Bytes)), cmdline.Period(budget.Period), when)
	}
	if !ever {
		return why("it will never fit").Then("raise the budget, bring the bundle on a stick, or run: pawl waive-budget")
	}
	if now.Trusted {
		return why("it will fit at " + now.Wall.Add(wait+time.Minute).UTC().Truncate(time.Minute).Format(time.RFC3339))
	}
	unit := time.Hour
	if wait > 2*humanize.Day {
		unit = humanize.Day
	}
	return why("it will fit once the device has run for up to " + cmdline.Period((wait-1).Truncate(unit)+unit) + " more, since its clock is not trusted")
}

// admit decides whether the server is asked for the bundle. Once anything has come in vain, that
// takes a look at the end of its file, which is also how a source that was given up is seen to change.
func (t *transfer) admit(ctx context.Context) error {
	server := t.server()
	if server == nil {
		return nil
	}
	refusal := t.refusal(ctx)
	suspect := isStop(refusal)
	t.withSource(ctx, func(source *usage.Source) { suspect = suspect || refusal == nil && source.Cause.Code != "" })
	if !suspect {
		return refusal
	}
	file, ranges, err := server.identify(ctx)
	if err != nil && refusal == nil {
		return err
	} else if err != nil {
		return refusal // An outage does not change why the device has stopped.
	}
	var isNew bool
	t.withSource(ctx, func(source *usage.Source) {
		isFirst := len(source.Files) == 0
		source.NoteFile(file, refusal == nil && Received(t.cache.options.Dir, t.SHA256) == 0)
		source.IgnoresRanges = source.IgnoresRanges && !ranges
		if isNew = source.IsNew(file); isFirst {
			t.cache.meter.save(0)
		}
	})
	if refusal != nil && isNew && server.stillHas(ctx, file) {
		t.withSource(ctx, func(source *usage.Source) { source.TakeNew(file, t.Size) })
	}
	return t.refusal(ctx)
}

func (t *transfer) refusal(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return t.cache.refusal(t.Request)
}

// admitReply judges again if a reply starts before the offset that was asked for, and so costs more.
func (t *transfer) admitReply(ctx context.Context, body *remoteBody) error {
	if body.left.start > 0 || body.wanted == 0 {
		return nil
	}
	t.withSource(ctx, func(source *usage.Source) {
		source.IgnoresRanges = true
		if source.Cause.Code == "" {
			source.Cause = *reason.BundleUnavailable.Because("%s cannot resume a download, since it ignores ranges", body.name())
		}
	})
	return t.refusal(ctx)
}

// noteFailure keeps the cause of a mismatch that was dear, and returns the problem to report.
func (t *transfer) noteFailure(ctx context.Context, failure error) error {
	if t.server() == nil {
		return failure
	}
	refusal := t.refusal(ctx)
	if cause := reason.Of(failure); isStop(failure) && !reason.Equal(cause, stateAfter(refusal).Problem) {
		t.withSource(ctx, func(source *usage.Source) {
			if source.Cause != *cause {
				source.Cause = *cause
				t.cache.meter.save(0)
			}
		})
	}
	if refusal = t.refusal(ctx); isStop(refusal) {
		return refusal
	}
	return failure
}

// identify sums up what can be learnt cheaply of the server's file.
func (r *remote) identify(ctx context.Context) (file digest.SHA256, ranges bool, err error) {
	count := min(sampleBytes, r.size)
	sample, response, err := r.askForTail(ctx, count) //nolint:bodyclose // It is closed.
	if err != nil {
		return "", false, err
	}
	skipRange := r.skipRange
	_, err = r.checkResponse(response, r.size-count, true)
	if r.skipRange = skipRange; err != nil && !errors.Is(err, errRetryNow) {
		return "", false, err
	}
	ranges = err == nil && response.StatusCode == http.StatusPartialContent
	return digest.Of(fmt.Append(sample, response.StatusCode, response.Header["Etag"], response.Header["Last-Modified"])), ranges, nil
}

// stillHas tells a file that has changed from a server that never answers alike.
func (r *remote) stillHas(ctx context.Context, file digest.SHA256) bool {
	select {
	case <-time.After(confirmPause):
	case <-ctx.Done():
	}
	again, _, err := r.identify(ctx)
	return err == nil && again == file
}
