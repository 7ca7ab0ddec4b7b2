//go:build model

package model_test

import (
	"flag"
	"fmt"
	"testing"
)

var (
	firstSeed = flag.Int("seed", 1, "the seed of the first walk")
	walks     = flag.Int("walks", 100, "how many walks to replay")
)

const walkTurns = 80

var walkBounds = bounds{campaigns: 5, steers: 4, handovers: 2, restores: 1, delays: 2}

func TestTheCodeFollowsRandomWalks(t *testing.T) {
	m := newModel(t, walkBounds, fmt.Sprint("WALK=", walkTurns))
	bad := 0
	for seed := *firstSeed; seed < *firstSeed+*walks; seed++ {
		if d := replay(t, m.walk(seed)); d != nil {
			t.Errorf("seed %d:\n%s", seed, d)
			if bad++; bad > 2 {
				return
			}
		}
	}
}
