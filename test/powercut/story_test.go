//go:build powercut

package powercut

import (
	"fmt"
	"testing"
)

// story is what a device is going through when a random cut falls.
type story struct {
	name string
	// percent is the share of the cuts for the story's test. Those that only lead up to the story count as installs.
	percent int
	// cuts fell in the story, and midway of them stopped a program at work.
	cuts, midway int
	// completed counts how often it came to the end that it is named after.
	completed int
}

var (
	statementStory  = &story{name: "statements", percent: 40}
	hookStory       = &story{name: "effects", percent: 40}
	installStory    = &story{name: "install, on real RAUC", percent: 4}
	holdStory       = &story{name: "hold, on real RAUC", percent: 7}
	withdrawalStory = &story{name: "withdrawal, on real RAUC", percent: 4}
	fallBackStory   = &story{name: "fall-back, on real RAUC", percent: 5}

	stories = []*story{statementStory, hookStory, installStory, holdStory, withdrawalStory, fallBackStory}
)

// spareLives let a story with few cuts make up for bad luck.
const spareLives = 5

func (s *story) covered() bool { return s.midway > 0 && s.completed > 0 }

// play spends the story's share of the cuts on one new device after another.
func (s *story) play(t *testing.T, live func(*device)) {
	share := cuts * s.percent / 100
	for life, made := 0, 0; made < share || (share > 0 && life < spareLives && !s.covered()); life++ {
		lived := false
		t.Run(fmt.Sprintf("seed %d life %d", seed, life), func(t *testing.T) {
			d := newDevice(t)
			d.story = s
			live(d)
			made, lived = made+d.cuts-1, true // The first cut is that of newDevice.
		})
		if !lived {
			return // It failed, or was left out.
		}
	}
	if !s.covered() {
		t.Errorf("the story %q got %d cuts, %d of them midway, and was completed %d times: raise CUTS", s.name, s.cuts, s.midway, s.completed)
	}
}

func printStories() {
	heading := "   cuts  midway  completed  story\n"
	for _, s := range stories {
		if s.cuts > 0 {
			fmt.Printf("%s%7d %7d %10d  %s\n", heading, s.cuts, s.midway, s.completed, s.name)
			heading = ""
		}
	}
}
