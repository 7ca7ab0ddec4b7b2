package fleet_test

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"pawl/internal/demo/board"
	"pawl/internal/device/campaign"
	"pawl/internal/device/state"
	"pawl/internal/fleet"
	"pawl/internal/fleet/client"
	"pawl/internal/platform/clock/sysclock"
	"pawl/internal/platform/durable"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/rig/rigtest"
	"pawl/test/script"
)

const boardConfig = `retry_backoff = "100ms"
ready_interval = "100ms"
%s

[fleet]
url = %q
enrolment_token_file = "../enrolment-token"
`

func (s *site) release(args []string) {
	release := board.Release{Version: args[0]}
	if len(args) > 1 {
		release.Hook, release.Files = board.PawlHook, map[string]string{"effects.toml": s.ts.ReadFile(args[1])}
	}
	bundle, err := s.lab.Build(args[0]+".raucb", release)
	s.ts.Check(err)
	s.ts.Check(s.ts.Exec("pawl-fleet", "bundle", "upload", bundle.Path))
}

func (s *site) addBoard(args []string) {
	ts, id, flags := s.ts, args[0], flag.NewFlagSet("board", flag.ContinueOnError)
	sick, config := flags.String("sick", "", ""), ""
	flags.Func("config", "", func(line string) error {
		config += strings.ReplaceAll(line, "$WORK", s.lab.Dir) + "\n"
		return nil
	})
	manual, shelved := flags.Bool("manual", false, ""), flags.Bool("shelf", false, "")
	installed := flags.String("installed", "", "")
	ts.Check(flags.Parse(args[1:]))
	options := board.Options{ID: statement.DeviceID(id), TrustFile: ts.MkAbs("trust.json"), Config: fmt.Sprintf(boardConfig, config, s.balancer.URL)}
	if *sick != "" {
		options.Unhealthy = func(version string) bool { return version == *sick }
	}
	b, err := s.lab.NewBoard(options)
	ts.Check(err)
	if *installed != "" {
		ts.Check(b.InstallByHand(context.Background(), board.Bundle{Path: ts.MkAbs(*installed + ".raucb")}))
	}
	s.boards[id] = b
	s.setLink([]string{id, "up"})
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	ts.Defer(func() {
		stop()
		if err := <-ended; err != nil {
			ts.Logf("board %s broke: %v", id, err)
		}
		b.Close()
	})
	if *shelved {
		b.PowerCut()
	}
	if *manual {
		ended <- b.StartAgent()
	} else {
		go func() { ended <- b.Run(ctx, 0) }()
	}
	if !*shelved {
		script.AwaitFleet(ts, "condition", "steady", "device", "show", id)
		script.AwaitFleet(ts, "status.ledger.nonce", "absent", "device", "show", id) // Its ledger comes in a further round.
	}
}

func (s *site) board(id string) *board.Board {
	script.Assert(s.ts, false, s.boards[id] != nil, "there is no board %s", id)
	return s.boards[id]
}

func (s *site) installByHand(args []string) {
	s.ts.Check(s.board(args[0]).InstallByHand(context.Background(), board.Bundle{Path: s.ts.MkAbs(args[1] + ".raucb")}))
}

func (s *site) power(args []string) {
	switch b := s.board(args[0]); args[1] {
	case "off":
		b.PowerCut()
	case "hang":
		s.ts.Check(b.FallBack())
	default:
		s.ts.Check(b.Reboot())
	}
}

func (s *site) runOn(args []string) {
	printed, err := s.board(args[0]).Pawl(context.Background(), args[1:]...)
	s.ts.Check(err)
	_, err = io.WriteString(s.ts.Stdout(), printed)
	s.ts.Check(err)
}

func (s *site) failOn(args []string) {
	printed, err := s.board(args[0]).Pawl(context.Background(), args[1:]...)
	script.Assert(s.ts, false, err != nil, "it succeeded, and printed:\n%s", printed)
	_, err = fmt.Fprintln(s.ts.Stdout(), printed, err)
	s.ts.Check(err)
}

func (s *site) editConfig(args []string) {
	path := s.board(args[0]).Path("config.toml")
	config := s.ts.ReadFile(path)
	script.Assert(s.ts, false, strings.Contains(config, args[1]), "the config is:\n%s", config)
	s.ts.Check(os.WriteFile(path, []byte(strings.Replace(config, args[1], args[2], 1)), 0o644))
}

func (s *site) awaitStatus(args []string) {
	b := s.board(args[0])
	script.AwaitJSON(s.ts, args[1], strings.Join(args[2:], " "), func() []byte {
		printed, _ := b.Pawl(context.Background(), "status", "--json") // It can fail in the moment of a boot.
		return []byte(printed)
	})
}

func (s *site) awaitStage(args []string) {
	dir := s.board(args[0]).Path("data/pawl")
	store := state.Open(state.Options{Dir: dir, FS: durable.OS{}, Clock: sysclock.Clock{}, Random: rand.Reader})
	done := rigtest.Await(func() (done bool) {
		err := store.Fence(context.Background(), func(record *campaign.Record) error {
			done = record.Observed.Boot.Health == protocol.HealthPassed && record.PendingConfirmedStage() == nil
			return nil
		})
		return done && err == nil
	})
	script.Assert(s.ts, false, done, "the confirmed stage of %s is not done", args[0])
}

func (s *site) awaitVersion(args []string) {
	for _, id := range args[1:] {
		var running string
		rigtest.Await(func() bool {
			running, _ = s.board(id).Running() // It can fail in the moment of a boot.
			return running == args[0]
		})
		script.Assert(s.ts, false, running == args[0], "%s runs %s", id, running)
	}
}

func (s *site) checkInstalls(args []string) {
	begun := 0
	for _, id := range args[1:] {
		begun += s.board(id).InstallsStarted()
	}
	script.Assert(s.ts, false, strconv.Itoa(begun) == args[0], "RAUC began %d installs", begun)
}

func (s *site) compareTimelines(ids []string) {
	ctx := context.Background()
	operator, err := client.New(client.Options{URL: s.balancer.URL, Token: s.ts.Getenv("PAWL_FLEET_TOKEN")})
	s.ts.Check(err)
	defer operator.Close()
	for _, id := range ids {
		var logged, heard []reason.Entry
		complete := rigtest.Await(func() bool {
			printed, err := s.board(id).Pawl(ctx, "log", "--json")
			s.ts.Check(err)
			s.ts.Check(json.Unmarshal([]byte(printed), &logged))
			timeline, err := operator.Timeline(ctx, statement.DeviceID(id), fleet.Paging{Limit: fleet.MaxPageSize})
			s.ts.Check(err)
			heard = nil
			for _, event := range slices.Backward(timeline.Items) {
				// A repeat takes the place of the earlier entry in the device's log.
				if event.Repeats > 0 {
					heard = slices.DeleteFunc(heard, func(entry reason.Entry) bool { return entry == event.Entry })
				}
				if event.FromDevice {
					heard = append(heard, event.Entry)
				}
			}
			return slices.Equal(logged, heard)
		})
		script.Assert(s.ts, false, complete, "%s logged\n%v\nand the fleet has\n%v", id, logged, heard)
	}
}
