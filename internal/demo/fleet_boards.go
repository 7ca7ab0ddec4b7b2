package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"pawl/internal/demo/board"
	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/statement"
)

// The size of the fleet. Each agent takes an inotify instance, of which a user has 128.
const (
	defaultBoards = 24
	minBoards     = 8
	maxBoards     = 72
)

// The releases of the fleet's story.
const (
	goodRelease = "2.0"
	badRelease  = "2.1"
	lastRelease = "2.2"
)

// chargingFile is in a board's directory while its product does not want a reboot.
const chargingFile = "charging"

const boardConfig = `reboot_ready_command = ["sh", "-c", '[ ! -e "$0" ] || { echo a car is charging; exit 1; }', %q]
ready_interval = "500ms"

[fleet]
url = %q
enrolment_token_file = %q
labels = { board = "simulated", site = %q }
`

// boardDelays is how slowly boards work, so that whoever watches can follow.
type boardDelays struct{ installStep, reboot time.Duration }

// boardSet is a fleet's boards, all with a SIMULATED RAUC.
type boardSet struct {
	ids    []statement.DeviceID
	boards map[statement.DeviceID]*board.Board

	switchOff context.CancelFunc
	running   sync.WaitGroup
}

func boardIDs(count int) (ids []statement.DeviceID) {
	for i := range count {
		ids = append(ids, statement.DeviceID(fmt.Sprintf("sim-%02d", i+1)))
	}
	return ids
}

// startBoards switches on boards that are fresh from the factory. They enrol by
// themselves. onError is told if one cannot go on.
func startBoards(ctx context.Context, lab board.Lab, host *host, count int, pace boardDelays, onError func(error)) (*boardSet, error) {
	token, err := host.client.CreateToken(ctx, fleet.TokenRequest{Name: "factory", Role: fleet.Enrol, MaxUses: count})
	tokenFile := filepath.Join(lab.Dir, "enrolment-token")
	if err := errors.Join(err, os.WriteFile(tokenFile, []byte(token.Secret), 0o600)); err != nil {
		return nil, err
	}
	c := &boardSet{ids: boardIDs(count), boards: map[statement.DeviceID]*board.Board{}}
	ctx, c.switchOff = context.WithCancel(ctx)
	faulty := castOf(c.ids).faulty
	for i, id := range c.ids {
		options := board.Options{ID: id, TrustFile: host.trustFile, Pace: pace.installStep}
		if id == faulty {
			options.Unhealthy = func(version string) bool { return version == badRelease }
		}
		options.Config = fmt.Sprintf(boardConfig, filepath.Join(lab.Dir, string(id), chargingFile), host.url, tokenFile, []string{"berlin", "lyon", "porto"}[i%3])
		made, err := lab.NewBoard(options)
		if err != nil {
			c.close()
			return nil, err
		}
		c.boards[id] = made
		c.running.Go(func() {
			if err := made.Run(ctx, pace.reboot); err != nil {
				onError(fmt.Errorf("board %s: %w", id, err))
			}
		})
	}
	return c, nil
}

func (c *boardSet) close() {
	c.switchOff()
	c.running.Wait()
	for _, each := range c.boards {
		each.Close()
	}
}

// releaseCounts is what the boards' slots and the service say of one release. The fleet is not asked.
type releaseCounts struct {
	// Running counts the boards whose booted slot holds the release.
	Running int `json:"running"`
	// Once counts the boards from which the service had exactly one request for it, and Repeated those with more.
	Once     int `json:"effect_once"`
	Repeated int `json:"effect_repeated"`
}

func (c *boardSet) countRelease(release string, outside *service) (found releaseCounts, err error) {
	for id, each := range c.boards {
		running, err := each.Running()
		if err != nil {
			return found, err
		}
		if running == release {
			found.Running++
		}
		switch requests := outside.count(effectID{release, id}); {
		case requests == 1:
			found.Once++
		case requests > 1:
			found.Repeated++
		}
	}
	return found, nil
}

// plugIn has a car charge at each of these boards.
func (c *boardSet) plugIn(ids ...statement.DeviceID) (err error) {
	for _, id := range ids {
		err = errors.Join(err, os.WriteFile(c.boards[id].Path(chargingFile), nil, 0o644))
	}
	return err
}

// unplug has those cars leave.
func (c *boardSet) unplug(ids ...statement.DeviceID) (err error) {
	for _, id := range ids {
		err = errors.Join(err, os.Remove(c.boards[id].Path(chargingFile)))
	}
	return err
}

// wavesOf foresees the waves of a campaign, which follow from its name.
func wavesOf(spec fleet.Spec, ids []statement.DeviceID) [][]statement.DeviceID {
	candidates := make([]rollout.Candidate, len(ids))
	for i, id := range ids {
		candidates[i].ID = id
	}
	count, _ := rollout.Deal(rollout.Spec{Name: spec.Name, Waves: spec.Waves}, "", candidates, time.Time{}) // Only canaries can be lacking.
	waves := make([][]statement.DeviceID, count)
	for _, c := range candidates {
		waves[c.Wave-1] = append(waves[c.Wave-1], c.ID)
	}
	return waves
}
