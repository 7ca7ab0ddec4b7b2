package demo

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"pawl/internal/demo/board"
	"pawl/internal/fleet"
	fleetcli "pawl/internal/fleet/cli"
	"pawl/internal/fleet/rollout"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
)

// This file is how the fleet's story acts and what it draws.

// start builds and uploads a release, with a plan unless that is empty, and starts its campaign.
func (s *fleetStory) start(ctx context.Context, campaign fleet.Spec, version, plan string) error {
	release := board.Release{Version: version}
	if plan != "" {
		release.Hook, release.Files = board.PawlHook, map[string]string{"effects.toml": fmt.Sprintf(plan, version, s.outside.url)}
	}
	name := "simulated-" + version + ".raucb"
	bundle, err := s.lab.Build(name, release)
	if err != nil {
		return err
	}
	content, err := os.Open(bundle.Path)
	if err != nil {
		return err
	}
	defer content.Close()
	if _, err := s.host.client.UploadBundle(ctx, fleet.BundleInfo{Name: name}, content); err != nil {
		return err
	}
	waves := strings.ReplaceAll(strings.Trim(fmt.Sprint(campaign.Waves), "[]"), " ", ",")
	return s.operate(ctx, "campaign", "create", campaign.Name, "--bundle", version, "--selector", "all", "--waves", waves)
}

// operate runs a command of pawl-fleet, and shows its command line.
func (s *fleetStory) operate(ctx context.Context, args ...string) error {
	s.line("")
	s.wrap(bold, indent+indent, indent+indent+"    ", "$ pawl-fleet "+strings.Join(args, " "))
	_, err := s.execute(ctx, args...)
	return err
}

// execute runs a command of pawl-fleet, and returns what it printed.
func (s *fleetStory) execute(ctx context.Context, args ...string) (string, error) {
	var printed bytes.Buffer
	connected := slices.Concat(args, []string{"--url", s.host.url, "--token-file", s.host.tokenFile})
	if exit := cmdline.Execute(ctx, fleetcli.Root(), connected, &printed, &printed); exit != reason.ExitOK {
		return "", fmt.Errorf("exit code %d: %s", exit, strings.TrimSpace(printed.String()))
	}
	return printed.String(), nil
}

// awaitNeeds waits until the fleet has needs of exactly these kinds.
func (s *fleetStory) awaitNeeds(ctx context.Context, kinds ...rollout.NeedKind) error {
	return await(ctx, fmt.Sprintf("the needs to be %v", kinds), func() (bool, error) {
		overview, err := s.host.client.Overview(ctx)
		return slices.EqualFunc(overview.Needs, kinds, func(need fleet.Need, kind rollout.NeedKind) bool { return need.Kind == kind }), err
	})
}

// showNeed waits until the fleet has only this need, and shows it.
func (s *fleetStory) showNeed(ctx context.Context, kind rollout.NeedKind) error {
	if err := s.awaitNeeds(ctx, kind); err != nil {
		return err
	}
	printed, err := s.execute(ctx, "status")
	s.grep("pawl-fleet status", printed, "Need", "Next")
	return err
}

// link prints something to copy, which must not be wrapped.
func (s *fleetStory) link(text string) {
	s.line("")
	s.line(indent + indent + text)
}

// watch draws a campaign's waves until done says yes. A terminal sees them move.
func (s *fleetStory) watch(ctx context.Context, name string, done func(fleet.Campaign) (bool, error)) error {
	s.line("")
	var drawn []string
	return await(ctx, "campaign "+name, func() (finished bool, err error) {
		campaign, err := s.host.client.Campaign(ctx, name)
		if err != nil {
			return false, err
		}
		finished, err = done(campaign)
		mayDraw := finished || s.styled
		if lines := s.waves(campaign); mayDraw && !slices.Equal(lines, drawn) {
			const eraseLineAbove = "\x1b[A\x1b[K"
			s.line(strings.Repeat(eraseLineAbove, len(drawn)) + strings.Join(lines, "\n"))
			drawn = lines
		}
		return finished, err
	})
}

// waves shows each device as a mark.
func (s *fleetStory) waves(campaign fleet.Campaign) (lines []string) {
	for _, wave := range campaign.Waves {
		var marks string
		var words []string
		for _, part := range []struct {
			devices    int
			mark, word string
			how        style
		}{{wave.Succeeded, "#", "succeeded", green}, {wave.Failed, "x", "failed", red}, {wave.Underway, "o", "busy or waiting", plain}, {wave.Pending, ".", "not released", faint}} {
			if part.devices > 0 {
				marks, words = marks+s.in(part.how, strings.Repeat(part.mark, part.devices)), append(words, fmt.Sprint(part.devices, " ", part.word))
			}
		}
		lines = append(lines, fmt.Sprintf("%swave %d  %s  %s", indent+indent, wave.Number, marks, strings.Join(words, ", ")))
	}
	return append(lines, indent+indent+campaign.Name+" is "+string(campaign.State))
}
