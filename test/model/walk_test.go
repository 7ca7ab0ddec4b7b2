//go:build model

package model_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"
)

var (
	firstSeed = flag.Int("seed", 1, "the seed of the first walk")
	walks     = flag.Int("walks", 100, "how many walks to replay")
)

const (
	walkTurns = 80
	// enoughWalks is how many meet all of walkEvents.
	enoughWalks = 100
)

// A walk has no states to hold, so it goes beyond any search. Seeds take these in turn,
// since a walk that may do everything seldom gets far with one thing.
var walkBounds = []bounds{
	{campaigns: 5, steers: 4, handovers: 2, restores: 1, delays: 2},
	{campaigns: 6, steers: 8},
	{campaigns: 5, steers: 3, handovers: 2, delays: 1},
	{campaigns: 6, steers: 3, handovers: 1, restores: 1},
}

// walkEvents are parts of what a path prints. Walks that miss one would not compare it.
var walkEvents = []string{
	"agent dispatches", "agent runs the confirmed stage", "satisfied", "withdrawn", "stage owed",
	"fleet sends a hold", "tombstone", "install v1 over", "fleet is frozen", "fleet asks for a fresh report", "fleet sends the handover",
	"device: superseded", "device: duplicate", "device: rejected", "> restore", "> go-back", "> late-answer",
}

func TestTheCodeFollowsRandomWalks(t *testing.T) {
	var models []model
	for _, within := range walkBounds {
		models = append(models, newModel(t, within, fmt.Sprint("WALK=", walkTurns)))
	}
	steps, met := 0, map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*walks; seed++ {
		p := models[seed%len(models)].walk(seed)
		if d := replay(t, p); d != nil {
			t.Fatalf("%s\nTo see it again: go test -tags model ./test/model -run Walks -seed %d -walks 1", d, seed)
		}
		steps += len(p)
		printed := p.String()
		for _, event := range walkEvents {
			if strings.Contains(printed, event) {
				met[event]++
			}
		}
	}
	t.Logf("%d walks with %d steps", *walks, steps)
	for _, event := range walkEvents {
		t.Logf("%5d with %q", met[event], event)
		if met[event] == 0 && *walks >= enoughWalks {
			t.Errorf("no walk has %q", event)
		}
	}
}

func TestTheCodeLeavesTheWalksOfAWeakenedModel(t *testing.T) {
	m := newModel(t, walkBounds[0], fmt.Sprint("WALK=", walkTurns), "NO_MARK", "FAULT=false")
	for seed := 1; seed <= enoughWalks; seed++ {
		if replay(t, m.walk(seed)) != nil {
			return
		}
	}
	t.Errorf("the code follows %d walks of a model that has no mark", enoughWalks)
}
