package uplink_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"pawl/internal/device/agent/uplink"
	"pawl/internal/device/config"
	"pawl/internal/platform/clock/sysclock"
	"pawl/internal/platform/durable"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/test/rig/rigtest"
)

const holdField = `"hold":{"code":"campaign-paused","reason":"it is paused"}`

// holdDevice notes what is done to it. A statement is the word for what it makes of it.
type holdDevice struct {
	idleDevice
	mu               sync.Mutex
	held, unwritable bool
	story            []string
}

func (d *holdDevice) Held(context.Context) (bool, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.held, nil
}

func (d *holdDevice) SetHold(_ context.Context, hold *reason.Reason) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch held := hold != nil; {
	case held == d.held:
	case d.unwritable:
		return errors.New("the disk is full")
	default:
		d.held, d.story = held, append(d.story, map[bool]string{true: "hold", false: "lift"}[held])
	}
	return nil
}

func (d *holdDevice) Submit(_ context.Context, content []byte, _ string) (reason.Entry, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	decision := reason.Decision(content)
	d.held, d.story = d.held && decision != reason.Accepted, append(d.story, string(content))
	return reason.Entry{Decision: decision}, nil
}

func linkTo(t *testing.T, d *holdDevice, answer func(protocol.CheckIn) string) *uplink.Uplink {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var checkIn protocol.CheckIn
		_ = json.UnmarshalRead(r.Body, &checkIn) // The device may have hung up.
		switch body := answer(checkIn); body {
		case "":
			w.WriteHeader(http.StatusNoContent)
		case "down":
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			fmt.Fprint(w, body)
		}
	}))
	t.Cleanup(server.Close)
	link, err := uplink.New(uplink.Options{
		Config: config.Fleet{URL: server.URL}, StateDir: t.TempDir(), Device: d, FS: durable.OS{}, Clock: sysclock.Clock{}, Random: rand.Reader,
	})
	rigtest.Must(t, err)
	return link
}

// inTurn gives these answers, and then none.
func inTurn(bodies ...string) func(protocol.CheckIn) string {
	left := make(chan string, len(bodies))
	for _, body := range bodies {
		left <- body
	}
	close(left)
	return func(protocol.CheckIn) string {
		if body, more := <-left; more {
			return body
		}
		return "down"
	}
}

func TestWhatAReplyDoesToTheHold(t *testing.T) {
	delivery := func(decision reason.Decision) string {
		return fmt.Sprintf(`"deliveries":[{"id":"1","statement":%q}]`, decision)
	}
	for _, c := range []struct {
		held        bool
		reply, want string
	}{
		{false, "{" + holdField + "}", "hold"},
		{false, "{" + holdField + "," + delivery(reason.Accepted) + "}", "hold accepted hold"},
		{true, "{}", "lift"},
		{true, "{" + delivery(reason.Duplicate) + "}", "duplicate lift"},
		{true, "{" + delivery(reason.Deferred) + "}", "deferred"},
		{true, "", ""},
		{true, `{"resend":true}`, ""},
		{true, `{"challenge":"again"}`, ""},
		{true, "<html>Sign in</html>", ""},
	} {
		d, first := &holdDevice{held: c.held}, "{}"
		if c.held {
			first = "{" + holdField + "}"
		}
		link := linkTo(t, d, inTurn(first, c.reply))
		link.Flush(t.Context())
		if link.Flush(t.Context()); strings.Join(d.story, " ") != c.want {
			t.Errorf("%s gives %q, want %q", c.reply, d.story, c.want)
		}
	}
}

func TestAHoldThatCannotBeSavedIsKeptUntilItCan(t *testing.T) {
	d := &holdDevice{unwritable: true}
	link := linkTo(t, d, inTurn("{"+holdField+"}"))
	if link.Flush(t.Context()); link.Link().PendingHold == nil {
		t.Fatal("the agent is not told of the hold")
	}
	d.unwritable = false
	if link.Flush(t.Context()); !d.held || link.Link().PendingHold != nil {
		t.Error("the hold is not saved")
	}
}

func TestALateAnswerToALongPollLiftsNoNewerHold(t *testing.T) {
	polls, answers := make(chan struct{}), make(chan string)
	others := inTurn("{}", "{"+holdField+"}", "{"+holdField+"}")
	d := &holdDevice{}
	link := linkTo(t, d, func(checkIn protocol.CheckIn) string {
		if checkIn.Wait == 0 {
			return others(checkIn)
		}
		polls <- struct{}{}
		return <-answers
	})
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { link.Run(t.Context()) })
	defer close(answers)

	<-polls
	link.Flush(t.Context())
	answers <- "{}"
	rigtest.Eventually(t, "the next poll", func() bool {
		select {
		case <-polls:
			return true
		default:
			return false
		}
	})
	if held, _ := d.Held(t.Context()); !held {
		t.Error("the hold is lifted")
	}
}

func TestAnotherAuthoritysFleetLiftsNoHold(t *testing.T) {
	d := &holdDevice{held: true}
	link := linkTo(t, d, inTurn(`{"foreign":true}`, "{}"))
	link.Flush(t.Context())
	if link.Flush(t.Context()); !d.held {
		t.Errorf("the story is %q", d.story)
	}
}
