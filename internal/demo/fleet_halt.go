package demo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// This file is the bad release: its halt and its recall.

// cast is the part that each board plays in the bad release. All but the spared are in its first wave.
type cast struct {
	// faulty fails its health check on it.
	faulty statement.DeviceID
	// idle boards reboot at once, and busy ones wait for their product.
	idle, busy, spared []statement.DeviceID
}

func castOf(ids []statement.DeviceID) cast {
	waves := wavesOf(badCampaign, ids)
	half := len(waves[0]) / 2
	return cast{faulty: waves[0][0], idle: waves[0][1:half], busy: waves[0][half:], spared: waves[1]}
}

// exposure is how far the bad release came on some boards, by their own counts.
type exposure struct {
	Boards int `json:"boards"`
	// Written counts the boards whose RAUC began an install after that of the good release.
	Written int `json:"written"`
	Booted  int `json:"booted"`
	Running int `json:"running"`
}

// exposures are those of the whole fleet.
type exposures struct {
	BeforeHalt exposure `json:"before_halt"`
	Held       exposure `json:"held"`
	Spared     exposure `json:"spared"`
}

func (s *fleetStory) halt(ctx context.Context) error {
	c := castOf(s.ids)
	s.act(ctx, "A halt holds the boards that were waiting")
	s.say("Release %s has a fault. Cars are charging at %d boards of its first wave, so those write it and wait to reboot.", badRelease, len(c.busy)+1)
	if err := errors.Join(s.plugIn(c.faulty), s.plugIn(c.busy...)); err != nil {
		return err
	}
	if err := s.start(ctx, badCampaign, badRelease, ""); err != nil {
		return err
	}
	err := s.watch(ctx, badCampaign.Name, func(now fleet.Campaign) (bool, error) {
		return now.Total.Succeeded == len(c.idle) && now.Total.Progress[rollout.Written] == len(c.busy)+1, nil
	})
	if err != nil {
		return err
	}
	if err := s.showHold(ctx, c.busy, badRelease, reason.RebootDeferred); err != nil {
		return err
	}

	s.say("The car at %s leaves. That board reboots, fails its health check and falls back, which halts the campaign. The fleet says that it needs you:", c.faulty)
	if err := s.unplug(c.faulty); err != nil {
		return err
	}
	if err := s.showNeed(ctx, rollout.NeedHalted); err != nil {
		return err
	}
	s.say("The other %d have the signed order and the written slot. The halt holds them, and each takes that slot out of its boot order:", len(c.busy))
	if err := s.showHold(ctx, c.busy, goodRelease, reason.CampaignHalted); err != nil {
		return err
	}
	s.say("Their cars leave, and %s even loses power. None boots %s.", c.busy[0], badRelease)
	if err := errors.Join(s.unplug(c.busy...), s.boards[c.busy[0]].Reboot()); err != nil {
		return err
	}
	_, err = s.countExposures(c, len(c.idle))
	return err
}

func (s *fleetStory) recall(ctx context.Context) (err error) {
	s.act(ctx, "A recall takes the release back")
	s.say("The boards that run it get %s again: an older bundle under a newer generation, so they accept it, "+
		"and their ledgers keep its hook from repeating the request.", goodRelease)
	if err := s.operate(ctx, "campaign", "recall", badCampaign.Name); err != nil {
		return err
	}
	if err := s.follow(ctx, "recall-"+badCampaign.Name); err != nil {
		return err
	}
	if err := s.awaitNeeds(ctx); err != nil {
		return err
	}
	s.say("The need has ended with its cause, and the held boards never ran %s.", badRelease)
	if s.outcome.BadRelease, err = s.countExposures(castOf(s.ids), 0); err != nil {
		return err
	}
	return s.count(goodRelease, &s.outcome.AfterRecall)
}

// showHold waits until each board's bootloader would start nextBoot, and shows the first board's hold.
func (s *fleetStory) showHold(ctx context.Context, ids []statement.DeviceID, nextBoot string, code reason.Code) error {
	for _, id := range ids {
		err := await(ctx, fmt.Sprintf("the bootloader of %s to choose %s", id, nextBoot), func() (bool, error) {
			version, err := s.boards[id].NextBoot()
			return version == nextBoot, err
		})
		if err != nil {
			return err
		}
	}
	first := s.boards[ids[0]]
	err := await(ctx, fmt.Sprintf("%s to hold as %s", ids[0], code), func() (bool, error) {
		status, err := first.Status(ctx)
		return status.HoldCode == code, err
	})
	if err != nil {
		return err
	}
	printed, err := first.Pawl(ctx, "status")
	s.grep("pawl status", printed, "Device", "Hold")
	return err
}

// countExposures shows how far the bad release came, and fails unless that is as the story says.
func (s *fleetStory) countExposures(c cast, stillRunning int) (exposures, error) {
	var found exposures
	var err error
	rows := [][]cell{{{}, {"boards", bold}, {"wrote " + badRelease, bold}, {"booted it", bold}, {"run it", bold}}}
	count := func(what string, ids []statement.DeviceID) exposure {
		e, countErr := s.exposureOf(ids)
		row := []cell{{what, plain}}
		for _, boards := range []int{e.Boards, e.Written, e.Booted, e.Running} {
			row = append(row, cell{strconv.Itoa(boards), plain})
		}
		rows, err = append(rows, row), errors.Join(err, countErr)
		return e
	}
	found.BeforeHalt = count("before the halt", append(slices.Clone(c.idle), c.faulty))
	found.Held = count("held", c.busy)
	found.Spared = count("in the shut wave", c.spared)
	s.columns(narrowColumn, rows...)

	early := len(c.idle) + 1
	want := exposures{
		BeforeHalt: exposure{Boards: early, Written: early, Booted: early, Running: stillRunning},
		Held:       exposure{Boards: len(c.busy), Written: len(c.busy)},
		Spared:     exposure{Boards: len(c.spared)},
	}
	if err == nil && found != want {
		err = fmt.Errorf("release %s stands at %+v, not at %+v", badRelease, found, want)
	}
	return found, err
}

func (c *boardSet) exposureOf(ids []statement.DeviceID) (exposure, error) {
	found := exposure{Boards: len(ids)}
	for _, id := range ids {
		running, err := c.boards[id].Running()
		if err != nil {
			return found, err
		}
		if running == badRelease {
			found.Running++
		}
		if c.boards[id].Boots(badRelease) > 0 {
			found.Booted++
		}
		if c.boards[id].InstallsStarted() > 1 {
			found.Written++
		}
	}
	return found, nil
}
