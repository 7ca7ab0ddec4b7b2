package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"testing"
	"time"

	"pawl/internal/device"
	"pawl/internal/device/campaign"
	"pawl/internal/device/config"
	"pawl/internal/device/state"
	"pawl/internal/platform/clock"
	"pawl/internal/platform/durable"
)

// charger is an agent with a SIMULATED product and clock.
type charger struct {
	*Agent
	now      clock.Instant
	charging bool
	events   []string
}

func newCharger(t *testing.T) *charger {
	c, settings := &charger{now: clock.Instant{Boot: "first"}}, config.Default()
	settings.RebootReadyCommand, settings.ReadyInterval.Duration = config.Command{"ask"}, 50*time.Second
	store := state.Open(state.Options{Dir: t.TempDir(), FS: durable.OS{}, Clock: c, Random: rand.Reader})
	c.Agent = New(Options{
		Config: settings, Device: &device.Device{Store: store, Clock: c}, Commands: c,
		BeforeReboot: func(fallBack bool) {
			c.events = append(c.events, map[bool]string{true: "signal", false: "signal-of-an-update"}[fallBack])
		},
	})
	return c
}

func (c *charger) Now() (clock.Instant, error) { return c.now, nil }

func (c *charger) Sleep(_ context.Context, d time.Duration) error {
	c.now.UptimeMillis += d.Milliseconds()
	return nil
}

func (c *charger) Run(_ context.Context, command config.Command, _ ...string) error {
	if c.events = append(c.events, command[0]); command[0] == "ask" && c.charging {
		return errors.New("a car is charging")
	}
	return nil
}

func TestASessionThatBeginsDuringASlowCheckInHoldsTheReboot(t *testing.T) {
	for takes, want := range map[time.Duration]string{time.Second: "signal reboot", 10 * time.Second: "ask"} {
		c := newCharger(t)
		c.CheckIn = func(context.Context) {
			c.charging = true
			c.now.UptimeMillis += takes.Milliseconds()
		}
		err := c.rebootDevice(t.Context(), campaign.Step{Do: campaign.Reboot, Question: &campaign.Question{Gate: campaign.FallBackGate, At: c.now}})
		if got := strings.Join(c.events, " "); err != nil || got != want {
			t.Errorf("after a check-in of %v: %s, %v", takes, got, err)
		}
	}
}

func TestAFallBackThatCannotBeSavedAsksTooAndIsBounded(t *testing.T) {
	c := newCharger(t)
	c.charging = true
	err := c.rebootWithoutState(t.Context(), &campaign.Record{})
	if got := strings.Join(c.events, " "); err != nil || got != "ask ask ask ask signal reboot" || c.now.Uptime() != 2*time.Minute {
		t.Errorf("after %v: %s, %v", c.now.Uptime(), got, err)
	}
}

func TestOutputIsBounded(t *testing.T) {
	commands := Exec{Timeout: time.Minute}
	if printed, err := commands.Output(t.Context(), config.Command{"sh", "-c", "echo a=1; echo talk >&2"}, 100); printed != "a=1\n" || err != nil {
		t.Errorf("got %q, %v", printed, err)
	}
	if _, err := commands.Output(t.Context(), config.Command{"yes"}, 100); err == nil || !strings.Contains(err.Error(), "more than 100 bytes") {
		t.Errorf("got %v", err)
	}
}
