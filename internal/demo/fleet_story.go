package demo

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"pawl/internal/demo/board"
	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/statement"
)

// The campaigns of the story. A campaign's name decides its waves.
var (
	goodCampaign = fleet.Spec{Name: "release-" + goodRelease, Waves: []int{10, 40, 100}}
	badCampaign  = fleet.Spec{Name: "release-" + badRelease, Waves: []int{40, 100}}
	lastCampaign = fleet.Spec{Name: "release-" + lastRelease, Waves: []int{10, 40, 100}}
)

// fleetOutcome is how the fleet's story ended.
type fleetOutcome struct {
	Boards       int           `json:"simulated_boards"`
	AfterRollout releaseCounts `json:"after_rollout"`
	// BadRelease is counted after the recall.
	BadRelease  exposures     `json:"bad_release"`
	AfterRecall releaseCounts `json:"after_recall"`
	// AfterVerdict is left out where the verdict is left to whoever watches.
	AfterVerdict releaseCounts `json:"after_verdict,omitzero"`
}

// fleetStory is a server and its boards, through three releases.
type fleetStory struct {
	*page
	*boardSet
	lab     board.Lab
	host    *host
	outside *service
	// inDoubt is the board that waits for a verdict at the end.
	inDoubt statement.DeviceID
	outcome fleetOutcome
}

// runFleetStory plays the story, and calls told while the fleet still runs.
func runFleetStory(ctx context.Context, page *page, lab board.Lab, chosen options, told func(fleetOutcome) error) (err error) {
	s := &fleetStory{page: page, lab: lab, outcome: fleetOutcome{Boards: chosen.boards}}
	if s.outside, err = startService(); err != nil {
		return err
	}
	defer s.outside.server.Close()
	if s.host, err = startHost(ctx, lab.Dir, chosen.listen); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.host.close()) }()
	pace, ending := boardDelays{installStep: 100 * time.Millisecond, reboot: 700 * time.Millisecond}, s.invite
	if chosen.once {
		pace, ending = boardDelays{}, s.giveVerdict
	}
	playing, onError := context.WithCancelCause(ctx)
	defer onError(nil)
	if s.boardSet, err = startBoards(playing, lab, s.host, chosen.boards, pace, onError); err != nil {
		return err
	}
	defer s.close()
	for _, act := range []func(context.Context) error{s.rollOut, s.halt, s.recall, s.leaveDoubt, ending} {
		if err := act(playing); err != nil {
			return errors.Join(err, context.Cause(playing))
		}
	}
	return told(s.outcome)
}

func (s *fleetStory) rollOut(ctx context.Context) error {
	s.act(ctx, "A fleet gets the release, wave by wave")
	s.say("A fleet server has started, and %d car chargers enrol with it. Their RAUC is simulated; the server, the agent and the hook are those that ship. "+
		"You can watch in the console:", len(s.ids))
	s.link(s.host.signInLink())
	err := await(ctx, "the boards to enrol", func() (bool, error) {
		overview, err := s.host.client.Overview(ctx)
		return overview.Conditions[rollout.ConditionSteady] == len(s.ids), err
	})
	if err != nil {
		return err
	}
	unanswered := wavesOf(goodCampaign, s.ids)[0][0]
	s.outside.loseReply(effectID{goodRelease, unanswered})
	s.say("Release %s tells a service of each update, and the service counts every request. "+
		"The reply to %s will be lost, so it asks the service before it would send again.", goodRelease, unanswered)
	if err := s.start(ctx, goodCampaign, goodRelease, planWithQuery); err != nil {
		return err
	}
	if err := s.follow(ctx, goodCampaign.Name); err != nil {
		return err
	}
	return s.count(goodRelease, &s.outcome.AfterRollout)
}

func (s *fleetStory) leaveDoubt(ctx context.Context) error {
	s.act(ctx, "What nobody can know is put to you")
	s.inDoubt = wavesOf(lastCampaign, s.ids)[1][0]
	s.outside.loseReply(effectID{lastRelease, s.inDoubt})
	s.say("Release %s activates a licence with a service that cannot be asked afterwards. The reply to %s will be lost. "+
		"Sending again might pay twice, and going on might leave it unlicensed, so the board holds, and its wave waits.", lastRelease, s.inDoubt)
	if err := s.start(ctx, lastCampaign, lastRelease, planWithoutQuery); err != nil {
		return err
	}
	return s.watch(ctx, lastCampaign.Name, func(c fleet.Campaign) (bool, error) {
		device, err := s.host.client.Device(ctx, s.inDoubt)
		return c.Waves[1].Succeeded == c.Waves[1].Devices-1 && len(device.Queue) == 1 && device.Active == nil, err
	})
}

func (s *fleetStory) giveVerdict(ctx context.Context) error {
	s.say("The service's own records show the activation. An operator says so, and the rollout goes on.")
	if err := s.operate(ctx, "queue", "resolve", string(s.inDoubt), "activate-licence", "--done", "--reason", "invoiced"); err != nil {
		return err
	}
	if err := s.follow(ctx, lastCampaign.Name); err != nil {
		return err
	}
	if err := s.count(lastRelease, &s.outcome.AfterVerdict); err != nil {
		return err
	}
	s.line("")
	s.line(s.in(green, "Checked:") + " no held board booted the bad release, and no request was repeated.")
	s.line("The counts are the service's and the boards' own; the fleet was not asked.")
	return nil
}

func (s *fleetStory) invite(context.Context) error {
	if requests := s.outside.count(effectID{lastRelease, s.inDoubt}); requests != 1 {
		return fmt.Errorf("the service had %d requests from %s, not one", requests, s.inDoubt)
	}
	s.say("The service's own records show the activation. Open the console, give that verdict in the queue, and watch the last wave roll out:")
	s.link(s.host.signInLink())
	s.say("Or use pawl-fleet, with these settings:")
	s.link("export PAWL_FLEET_URL=" + s.host.url + " PAWL_FLEET_TOKEN=" + s.host.token)
	s.line("")
	s.title("The fleet runs until you press Ctrl-C.")
	return nil
}

// count counts the boards of a release, and fails unless every board runs the release and made its request once.
func (s *fleetStory) count(release string, found *releaseCounts) (err error) {
	*found, err = s.countRelease(release, s.outside)
	all := len(s.ids)
	row := func(what string, boards int) []cell {
		return []cell{{what, plain}, {strconv.Itoa(boards) + " of " + strconv.Itoa(all), plain}}
	}
	s.table(row("boards on "+release, found.Running), row("counted exactly once", found.Once))
	if want := (releaseCounts{Running: all, Once: all}); err == nil && *found != want {
		return fmt.Errorf("the fleet stands at %+v, not at %+v", *found, want)
	}
	return err
}

// follow watches a campaign until it has completed.
func (s *fleetStory) follow(ctx context.Context, name string) error {
	return s.watch(ctx, name, func(c fleet.Campaign) (bool, error) {
		if c.State != rollout.Running && c.State != rollout.Completed {
			return false, fmt.Errorf("campaign %s is %s: %s", name, c.State, c.Why.Text)
		}
		return c.State == rollout.Completed && c.Total.Underway == 0, nil
	})
}
