package agent

import (
	"context"
	"fmt"
	"time"

	"pawl/internal/device/campaign"
	"pawl/internal/device/config"
	"pawl/internal/platform/clock"
	"pawl/internal/rauc"
	"pawl/internal/wire/reason"
)

func gateCommand(c config.Config, gate campaign.Gate) config.Command {
	switch gate {
	case campaign.DownloadGate:
		return c.DownloadReadyCommand
	case campaign.InstallGate:
		return c.ReadyCommand
	default:
		return c.RebootReadyCommand
	}
}

func gateRules(c config.Config) (rules [campaign.Gates]campaign.GateRule) {
	for gate := range campaign.Gates {
		rules[gate] = campaign.GateRule{HasCommand: len(gateCommand(c, gate)) > 0, MaxDeferral: c.MaxDeferral.Duration}
	}
	fallBack := &rules[campaign.FallBackGate]
	fallBack.MaxDeferral = c.LongestFallBackDeferral()
	fallBack.HasCommand = fallBack.HasCommand && fallBack.MaxDeferral > 0
	return rules
}

// runGateCommand returns nil if the product says yes.
func (a *Agent) runGateCommand(ctx context.Context, q campaign.Question) error {
	if timeout := q.Timeout(); timeout > 0 {
		limited, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		ctx = limited
	}
	secondsLeft := ""
	if q.Limit > 0 {
		secondsLeft = fmt.Sprint(int64(max(q.Limit-q.Held+time.Second-1, 0) / time.Second))
	}
	return a.Commands.Run(ctx, gateCommand(a.Config, q.Gate),
		"PAWL_GATE="+q.Gate.String(), "PAWL_VERSION="+q.Version, fmt.Sprint("PAWL_SIZE=", q.Size), fmt.Sprint("PAWL_GENERATION=", uint64(q.Intent.Generation)),
		fmt.Sprint("PAWL_HELD_SECONDS=", int64(q.Held/time.Second)), "PAWL_SECONDS_LEFT="+secondsLeft)
}

// askProduct runs a gate's command, and remembers the answer.
func (a *Agent) askProduct(ctx context.Context, q campaign.Question) error {
	refusal := a.runGateCommand(ctx, q)
	if ctx.Err() != nil {
		return ctx.Err() // A shutdown is not the product's no.
	}
	answer := &a.answers[q.Gate]
	answer.Stale = false
	code, subject := q.Refusal()
	if err := a.recordResult(&answer.CommandResult, campaign.Step{Intent: q.Intent}, code, subject, refusal); err != nil || refusal == nil {
		return err
	}
	return a.update(ctx, func(record *campaign.Record, _ clock.Instant) []reason.Entry { return record.NoteRefusal(q) })
}

// ageAnswers is called with each step. A yes is good for the step that follows it, and
// across a check-in. That to a download is good until the agent has to wait.
func (a *Agent) ageAnswers(step campaign.Step) {
	for gate := range campaign.Gates {
		lasts := step.Do == campaign.CheckInBeforeDispatch || (gate == campaign.DownloadGate && step.Do != "")
		a.answers[gate].Stale = a.answers[gate].Stale || !lasts
	}
}

// wantBundleIfAllowed is wantBundle behind the download's gate. A transfer that it stops keeps what has arrived.
func (a *Agent) wantBundleIfAllowed(record *campaign.Record, system rauc.System, facts *campaign.Facts) campaign.Bundle {
	if desired := record.Desired; a.settings.GatesDownloads() && record.MayDispatch() {
		facts.Cached = a.Received(desired.Artifact.SHA256) == desired.Artifact.Size
	}
	waits := record.DownloadWaits(*facts, a.settings)
	if answer := &a.answers[campaign.DownloadGate]; answer.Failure == nil && (waits || record.Held()) {
		*answer = campaign.Answer{} // Tomorrow's transfer must not start on today's yes.
	}
	if waits {
		a.Bundles.Stop()
		a.tally(record)
		return a.refusedBundle(record)
	}
	return a.wantBundle(record, system, facts.Now)
}

// stillReady asks about a reboot again if the yes has grown old, as during a slow check-in.
func (a *Agent) stillReady(ctx context.Context, q *campaign.Question) (bool, error) {
	if q == nil {
		return true, nil
	}
	now, err := a.Device.Clock.Now()
	if err != nil || now.AtLeastSince(q.At) <= maxReadyAge {
		return err == nil, err
	}
	err = a.askProduct(ctx, *q)
	return err == nil && a.answers[q.Gate].Failure == nil, err
}

func (a *Agent) runRebootCommand(ctx context.Context, fallBack bool) error {
	if a.BeforeReboot != nil {
		a.BeforeReboot(fallBack)
	}
	return a.Commands.Run(ctx, a.Config.RebootCommand)
}

// rebootWithoutState ends a fall-back that cannot be saved. The product has its say all the same.
func (a *Agent) rebootWithoutState(ctx context.Context, record *campaign.Record) error {
	began, err := a.Device.Clock.Now()
	for now := began; err == nil; now, err = a.Device.Clock.Now() {
		q := record.FallBackQuestion(now.AtLeastSince(began), now, a.settings)
		if q == nil || a.runGateCommand(ctx, *q) == nil || q.IsLast() {
			break
		}
		if err := a.Device.Clock.Sleep(ctx, min(a.settings.ReadyInterval, q.Limit-q.Held)); err != nil {
			return err
		}
	}
	return a.runRebootCommand(ctx, true)
}
