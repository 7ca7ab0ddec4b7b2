package agent

import (
	"context"
	"time"

	"pawl/internal/platform/logline"
	"pawl/internal/wire/reason"
)

const (
	// Immediately is the wait after a step that did something.
	Immediately = time.Nanosecond
	// errorDelay is the wait after a step that failed.
	errorDelay = 5 * time.Second
	// minErrorDelay is the part of it that nothing cuts short, since the failed step's
	// own writes would wake the loop.
	minErrorDelay = 500 * time.Millisecond
	// repairInterval is how often a faulty config, or state that is out of reach, is looked at again.
	repairInterval = 2 * time.Second
)

// loop takes steps until the context ends or the settings are outdated, and sleeps between them until wake
// or a step's own timer. It fails only if the state directory is gone.
func (a *Agent) loop(ctx context.Context, wake <-chan struct{}, standby *Standby) error {
	var lastFailure string
	for ctx.Err() == nil && !a.outdated.Load() {
		a.stepBegan.Store(new(time.Now()))
		wait, err := a.Step(ctx)
		if err != nil && ctx.Err() == nil && err.Error() != lastFailure {
			logline.Error(err.Error(), "code", reason.Of(err).Code)
		}
		wait = standby.After(ctx, wait, err)
		a.stepBegan.Store(nil)
		if a.AfterStep != nil {
			a.AfterStep()
		}
		switch {
		case err == nil || ctx.Err() != nil:
			lastFailure = ""
		case reason.Is(err, reason.StateMissing):
			return err
		default:
			lastFailure = err.Error()
			sleep(ctx, minErrorDelay, nil)
		}
		sleep(ctx, wait, wake)
	}
	return nil
}

// alive reports whether no step has run for stall_after. Any goroutine may call it.
func (a *Agent) alive() bool {
	began := a.stepBegan.Load()
	return began == nil || time.Since(*began) < a.Config.StallAfter.Duration
}

// sleep waits for wake, and at most for limit unless that is zero.
func sleep(ctx context.Context, limit time.Duration, wake <-chan struct{}) {
	var timer <-chan time.Time
	if limit > 0 {
		timer = time.After(limit)
	}
	select {
	case <-ctx.Done():
	case <-wake:
	case <-timer:
	}
}
