package plan

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"pawl/internal/effect"
)

// Against compares the plan with one that has shipped. It returns the effects
// that ask for something else under a key that devices already have, and notes
// on those that get a new key and so happen again.
func (p *Plan) Against(old *Plan) (conflicts, notes []string, err error) {
	for _, e := range p.Effects {
		i := slices.IndexFunc(old.Effects, func(was Effect) bool { return was.Name == e.Name && was.Version == e.Version })
		if i < 0 || !old.Effects[i].Class.Once() {
			continue
		}
		was := old.Effects[i]
		if was.OncePer != e.OncePer {
			notes = append(notes, p.Mistake(e, "once_per", "was %q, so the old receipts no longer count and the effect happens again", was.OncePer).Error())
			continue
		}
		if e.OncePer == effect.PerRelease && p.Release != old.Release || e.OncePer == effect.PerTransition && p.Transition != old.Transition {
			continue
		}
		before, err := old.Content(was)
		if err != nil {
			return nil, nil, err
		}
		after, err := p.Content(e)
		if err != nil {
			return nil, nil, err
		}
		changed := changedFields(before, after)
		if len(changed) == 0 {
			continue
		}
		const advice = "restore it, or raise version to make a new effect"
		if p.mayHaveNewKey(e, old) {
			notes = append(notes, p.Mistake(e, changed[0], "changed, which is a conflict wherever the %s is the same: %s", e.OncePer, advice).Error())
		} else {
			conflicts = append(conflicts, p.Mistake(e, changed[0], "conflict: %s changed under the same key: %s", strings.Join(changed, " and "), advice).Error())
		}
	}
	return conflicts, notes, nil
}

// mayHaveNewKey reports whether the effect's scope depends on something that
// the two directories do not show to be the same.
func (p *Plan) mayHaveNewKey(e Effect, old *Plan) bool {
	if e.OncePer == effect.PerSlot {
		image := p.imageOf(e)
		return image == "" || image != old.imageOf(e)
	}
	return e.OncePer == effect.PerTransition && p.Transition == ""
}

// imageOf is the digest of the effect's image, or empty if it cannot be told.
func (p *Plan) imageOf(e Effect) string {
	manifest, _ := p.Manifest() // Check reports a bad one.
	if manifest == nil {
		return ""
	}
	for _, image := range manifest.Images {
		if image.Class != e.SlotClass && (e.SlotClass != "" || !image.Calls(e.On.Hook())) {
			continue
		}
		if image.Digest == "" {
			image.Digest, _ = hashFile(p.source.Files, image.Filename) // Empty if it is not built yet.
		}
		return string(image.Digest)
	}
	return ""
}

func changedFields(before, after effect.Content) []string {
	var changed []string
	for _, field := range []struct {
		name string
		same bool
	}{
		{"inputs", maps.Equal(before.Inputs, after.Inputs)},
		{"run", slices.Equal(before.Arguments, after.Arguments)},
		{"files", slices.Equal(before.Files, after.Files)},
		{"http.body", bytes.Equal(before.Body, after.Body)},
	} {
		if !field.same {
			changed = append(changed, field.name)
		}
	}
	return changed
}
