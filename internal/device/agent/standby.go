package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"pawl/internal/device/campaign"
	"pawl/internal/device/state"
	"pawl/internal/platform/clock"
	"pawl/internal/platform/logline"
	"pawl/internal/wire/reason"
)

// rereadDelay outlasts a bootloader's passing fault, which RAUC reports as a bad slot.
const rereadDelay = 5 * time.Second

var errNoEvidence = errors.New("nothing shows that the running slot has been good before")

// Standby looks after the running slot while an agent's steps fail for their state.
// It saves nothing, and is not safe for concurrent use.
type Standby struct {
	Agent *Agent
	// StatusLasts reports whether RAUC would remember having written a slot. It may be nil.
	StatusLasts func() bool
	// Confirmed is raised by a pawl confirm that could not save its word, for the agent to save later.
	Confirmed BootFlag

	// since is when the steps began to fail, and nil while they do not.
	since *clock.Instant
	// record is kept from step to step, so that it sees what is activated meanwhile.
	record          campaign.Record
	bootStagePassed bool
	// settled is whether the slot has been marked good or left.
	settled bool
	said    string
	// saved is whether the state has the word of such a pawl confirm.
	saved bool
}

// BootFlag is one bit that processes share without the state. Every boot lowers it.
type BootFlag interface {
	Raise() error
	IsRaised() bool
}

// After takes what Agent.Step returned, and returns how soon to step again.
func (s *Standby) After(ctx context.Context, wait time.Duration, failure error) time.Duration {
	if !state.IsUnusable(failure) {
		s.since, s.record = nil, campaign.Record{}
		return s.saveConfirmation(ctx, wait)
	}
	if s.settled {
		return wait
	}
	err := s.step(ctx)
	if err == nil || ctx.Err() != nil {
		return wait
	}
	if err.Error() != s.said {
		s.said = err.Error()
		logline.Warn("the running slot is not marked good", "cause", s.said)
	}
	if errors.Is(err, errNoEvidence) {
		return wait
	}
	return min(wait, s.Agent.Config.HealthInterval.Duration)
}

// saveConfirmation repeats a pawl confirm from when the state could not be used. Its caller will not.
func (s *Standby) saveConfirmation(ctx context.Context, wait time.Duration) time.Duration {
	if !s.Agent.settings.ExternalConfirm || s.saved || !s.Confirmed.IsRaised() {
		return wait
	}
	_, err := s.Agent.Confirm(ctx)
	if s.saved = err == nil || reason.Is(err, reason.HealthFailed); s.saved {
		return Immediately
	}
	interval := s.Agent.Config.HealthInterval.Duration
	return min(cmp.Or(wait, interval), interval)
}

func (s *Standby) step(ctx context.Context) error {
	a := s.Agent
	now, err := a.Device.Clock.Now()
	if err != nil {
		return err
	}
	if s.since == nil {
		s.since = &now
	}
	record, standing, err := s.observe(ctx)
	overdue := now.AtLeastSince(*s.since) >= a.Config.HealthDeadline.Duration
	switch {
	case err != nil:
		return err
	case standing == campaign.MarkedGood:
		return nil
	case standing == campaign.NewRelease && overdue:
		return s.leave(ctx, record)
	case standing == campaign.NewRelease:
		return fmt.Errorf("slot %s is new, and is left at health_deadline unless its state can be used by then", record.Observed.Boot.Slot)
	case overdue && record.MustStayBootable():
		_, err = a.markGoodByName(ctx, campaign.GoodMark{}, record.Observed.Slots)
		s.settled = err == nil
		return err
	case a.settings.ExternalConfirm:
		return nil
	}
	_, err = s.confirm(ctx, record, standing)
	return err
}

// Confirm is Agent.Confirm for a device whose state cannot be used.
func (s *Standby) Confirm(ctx context.Context) (reason.Entry, error) {
	record, standing, err := s.observe(ctx)
	if err != nil {
		return reason.Entry{}, err
	}
	if standing == campaign.MarkedGood {
		return record.ConfirmedReason().Entry(reason.Duplicate), nil
	}
	answer, err := s.confirm(ctx, record, standing)
	if err != nil {
		return answer, err
	}
	if err := s.Confirmed.Raise(); err != nil {
		logline.Warn("the slot is marked good, but the agent will not learn of it", "error", err)
	}
	return answer, nil
}

// observe brings a copy of the record up to date, and judges the running slot by it.
func (s *Standby) observe(ctx context.Context) (*campaign.Record, campaign.Standing, error) {
	a := s.Agent
	reported := a.queryRAUC(ctx)
	if reported.unreachable != nil {
		return nil, 0, reported.unreachable
	} else if reported.slots == nil {
		return nil, 0, reason.InstallerBusy.Because("RAUC is installing, and can mark no slot meanwhile").Then("try again")
	}
	now, err := a.Device.Clock.Now()
	if err != nil {
		return nil, 0, err
	}
	if s.record.ID == "" {
		// Without one, the empty record proves nothing, which is the truth.
		if saved, err := a.Device.Store.PeekCampaign(); err == nil {
			s.record = saved
		}
	}
	record := &s.record
	record.Observe(campaign.Facts{Now: now, Compatible: reported.system.Compatible, Slots: reported.slots}, a.settings)
	return record, record.StandingWithoutState(a.settings, s.StatusLasts != nil && s.StatusLasts()), nil
}

// confirm checks the running slot and marks it good, if its standing allows that before and after.
func (s *Standby) confirm(ctx context.Context, record *campaign.Record, standing campaign.Standing) (reason.Entry, error) {
	a := s.Agent
	if standing != campaign.GoodBefore && standing != campaign.LastBootable {
		return reason.Entry{}, errNoEvidence
	}
	if !s.bootStagePassed && !record.Observed.Boot.BootStagePassed {
		if err := a.runBootStage(ctx, record); err != nil {
			return reason.Entry{}, fmt.Errorf("the boot stage: %w", err)
		}
		s.bootStagePassed = true
	}
	if !a.settings.ExternalConfirm && len(a.Config.HealthCommand) > 0 {
		if err := a.Commands.Run(ctx, a.Config.HealthCommand); err != nil {
			return reason.Entry{}, fmt.Errorf("health_command: %w", err)
		}
	}
	if standing == campaign.LastBootable {
		if err := a.Device.Clock.Sleep(ctx, rereadDelay); err != nil {
			return reason.Entry{}, err
		}
	}
	record, still, err := s.observe(ctx)
	if err != nil {
		return reason.Entry{}, err
	} else if still != standing {
		return reason.Entry{}, errors.New("the slots changed during the check")
	}
	if err := a.markBootedGood(ctx, record); err != nil {
		return reason.Entry{}, err
	}
	s.settled = true
	why := record.ConfirmedReason()
	logline.Info(why.Text, "code", why.Code)
	return why.Entry(reason.Accepted), nil
}

// leave takes a new slot out of the boot order. No count of reboots can be kept, so it
// reboots only if it has itself made another slot primary, which cannot happen twice.
func (s *Standby) leave(ctx context.Context, record *campaign.Record) error {
	a, running, proven := s.Agent, record.Observed.Boot.Slot, record.ProvenSlot()
	if err := a.switchSlots(ctx, running, proven); err != nil {
		return err
	}
	s.settled = true
	logline.Error("the new slot cannot use its state, and is left", "slot", running, "next", proven)
	after := a.queryRAUC(ctx).slots
	switched := record.Observed.Slots.Primary == running && after != nil && after.Primary == proven
	if !switched || a.settings.ManualReboot {
		logline.Warn("the device stays up until it is rebooted")
		return nil
	}
	if err := a.Commands.Run(ctx, a.Config.RebootCommand); err != nil {
		return fmt.Errorf("reboot_command: %w", err)
	}
	return nil
}
