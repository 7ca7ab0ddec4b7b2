package rollout

import (
	"cmp"
	"crypto/sha256"
	"math/rand/v2"
	"slices"
	"time"

	"pawl/internal/wire/reason"
)

// heardLately is how recently a canary must have checked in.
const heardLately = 24 * time.Hour

// Deal shuffles candidates, given in order of id, into waves, and returns how many there are. The
// campaign's name is the seed, so a preview shows the very devices. Waves that would be empty
// are left out. version is that of its release.
func Deal(spec Spec, version string, candidates []Candidate, now time.Time) (waves int, err error) {
	// A device that may still be in a warehouse is no canary, and neither is one that is dropped.
	var known, late []*Candidate
	for i := range candidates {
		if c := &candidates[i]; c.Unseen || c.Refusal != nil {
			late = append(late, c)
		} else {
			known = append(known, c)
		}
	}
	if len(known) == 0 {
		known, late = late, nil
	}
	rand.New(rand.NewChaCha8(sha256.Sum256([]byte(spec.Name)))).Shuffle(len(known), func(i, j int) { known[i], known[j] = known[j], known[i] })

	dealt, planned := 0, len(spec.Waves)
	if spec.Canaries > 0 {
		if dealt = pickCanaries(known, spec.Canaries, version, now); dealt == 0 {
			return 0, reason.WrongState.Because("no device that the campaign would update was heard in the last day, so it has no canary").
				Then("check the selector, or leave out --canaries")
		}
		waves, planned = 1, planned+1
	}
	rest := slices.DeleteFunc(slices.Clone(known), func(c *Candidate) bool { return c.Wave != 0 })
	for _, percent := range spec.Waves {
		if size := (len(known)*percent+99)/100 - dealt; size > 0 {
			waves++
			setWave(rest[:size], waves)
			rest, dealt = rest[size:], dealt+size
		}
	}
	if waves == 0 || waves < planned && len(late) > 0 {
		waves++
	}
	setWave(late, waves)
	return waves, nil
}

func setWave(candidates []*Candidate, wave int) {
	for _, c := range candidates {
		c.Wave = wave
	}
}

// pickCanaries puts devices that were heard lately, and do not run the release yet, into wave 1. It takes each board in turn.
func pickCanaries(shuffled []*Candidate, wanted int, version string, now time.Time) (picked int) {
	var fit []*Candidate
	turn, ofBoard := map[*Candidate]int{}, map[string]int{}
	for _, c := range shuffled {
		runsIt := version != "" && c.Version == version
		if c.Refusal == nil && !c.Unseen && !runsIt && now.Sub(c.SeenAt) <= heardLately && ofBoard[c.Compatible] < wanted {
			fit, turn[c] = append(fit, c), ofBoard[c.Compatible]
			ofBoard[c.Compatible]++
		}
	}
	slices.SortStableFunc(fit, func(a, b *Candidate) int { return cmp.Compare(turn[a], turn[b]) })
	picked = min(len(fit), wanted)
	setWave(fit[:picked], 1)
	return picked
}
