package console

import (
	"io"
	"net/http"
	"time"
)

const (
	// liveHeader marks the script's own requests for a page.
	liveHeader = "Pawl-Live"
	// heartbeat keeps proxies from closing a quiet stream, and "2 minutes ago" true.
	heartbeat = 15 * time.Second
	// changeGap bounds how often a busy fleet makes one browser load its page.
	changeGap = time.Second
)

func (v *visit) isLiveUpdate() bool { return v.r.Header.Get(liveHeader) != "" }

// streamChanges tells a page when to load itself again. An event says nothing
// more, and the stream ends with the session.
func streamChanges(v *visit) error {
	v.w.Header().Set("Content-Type", "text/event-stream")
	v.w.Header().Set("X-Accel-Buffering", "no") // nginx would hold events back.
	for {
		changed := v.fleet.Changed()
		if !v.announce() || !v.pause(changeGap, nil) || !v.pause(heartbeat, changed) {
			return nil
		}
	}
}

// announce sends one event, and reports whether the stream may go on.
func (v *visit) announce() bool {
	if _, err := v.fleet.Sessions.Operator(v.ctx, v.secret); err != nil {
		return false
	}
	stream := http.NewResponseController(v.w)
	_ = stream.SetWriteDeadline(time.Now().Add(2 * heartbeat)) // Not every writer has deadlines.
	_, err := io.WriteString(v.w, "data: changed\n\n")
	return err == nil && stream.Flush() == nil
}

// pause waits for a time or a change, and reports whether the browser is still there.
func (v *visit) pause(limit time.Duration, changed <-chan struct{}) bool {
	select {
	case <-v.ctx.Done():
		return false
	case <-changed:
	case <-time.After(limit):
	}
	return true
}
