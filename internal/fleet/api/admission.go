package api

import (
	"math"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"pawl/internal/wire/reason"
)

// class is a kind of request. As a server fills, it turns away the classes in this order.
// An operator's short request is of none, and is never turned away.
type class int

const (
	longPoll class = iota
	download
	// watch is an operator's request that stays open, such as a live page.
	watch
	// brief is a device's report, its enrolment, or a piece of a bundle that RAUC streams.
	brief
	classes
)

// retryAfter is in seconds. An agent waits up to twice as long.
const retryAfter = "15"

var errBusy = reason.ServerBusy.Because("the server is near its limit of connections")

// admission counts the requests that could use up the server's connections and files.
type admission struct {
	requests, bundles       atomic.Int64
	maxRequests, maxBundles [classes]int64
	turnedAway              atomic.Int64
	log                     rate.Sometimes
}

// newAdmission keeps a sixteenth of the connections from each class for those after it. Zero is no limit.
func newAdmission(connections, bundles int) *admission {
	a := &admission{log: rate.Sometimes{Interval: time.Minute}}
	step := min(max(connections/16, 2), 256)
	for c := range classes {
		a.maxRequests[c], a.maxBundles[c] = math.MaxInt64, math.MaxInt64
		if connections > 0 {
			a.maxRequests[c] = int64(max(connections-int(classes-c)*step, 1))
		}
		if bundles > 0 {
			a.maxBundles[c] = int64(bundles)
		}
	}
	// A stream that is turned away fails its install, and a download only waits.
	a.maxBundles[download] -= a.maxBundles[download] / 4
	return a
}

// enter reports whether there is room. If so, leave must follow.
func (a *admission) enter(c class) bool { return take(&a.requests, a.maxRequests[c]) }

func (a *admission) leave() { a.requests.Add(-1) }

// mayStayAs reports whether a request that has entered as brief may go on as another class.
func (a *admission) mayStayAs(c class) bool { return a.requests.Load() <= a.maxRequests[c] }

// enterWithBundle is enter for a request that also opens a file.
func (a *admission) enterWithBundle(c class) (leave func(), admitted bool) {
	if !a.enter(c) {
		return nil, false
	}
	if !take(&a.bundles, a.maxBundles[c]) {
		a.leave()
		return nil, false
	}
	return func() {
		a.bundles.Add(-1)
		a.leave()
	}, true
}

func take(count *atomic.Int64, limit int64) bool {
	if count.Add(1) > limit {
		count.Add(-1)
		return false
	}
	return true
}

// classOfFetch tells a piece of a stream, which names its last byte, from a download.
func classOfFetch(r *http.Request) class {
	if wanted := r.Header.Get("Range"); wanted != "" && !strings.HasSuffix(wanted, "-") {
		return brief
	}
	return download
}

func wantsEvents(r *http.Request) bool {
	return strings.Contains(r.Header.Get("Accept"), "text/event-stream")
}

func isWatch(r *http.Request) bool {
	wait := r.URL.Query().Get("wait")
	return wantsEvents(r) || (wait != "" && wait != "0")
}

// turnAway asks the client to come back later, and frees its connection.
func (h *handler) turnAway(w http.ResponseWriter) {
	a := h.admission
	total := a.turnedAway.Add(1)
	a.log.Do(func() {
		h.Logger.Warn("near the limit of connections or open files, so devices are asked to come back later",
			"turned_away", total, "max_connections", h.MaxConnections, "max_downloads", a.maxBundles[download],
			"next", "raise --max-connections and the limit on open files, add a replica, or give devices a poll_interval")
	})
	h.metrics.refused(errBusy.Code)
	// The server reads the rest of the body before it closes. Where there are no deadlines, it waits for that.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Second))
	w.Header().Set("Connection", "close")
	newProblem(http.StatusServiceUnavailable, errBusy).write(w)
}
