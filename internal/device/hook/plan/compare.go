package plan

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"pawl/internal/device/effect"
	"pawl/internal/wire/visible"
)

const (
	conflictAdvice = "restore it, or raise version to make a new effect"
	repeatAdvice   = "restore it, or raise version if the effect is to happen again"
)

// CompareWith compares the plan with one that has shipped. Its errors are effects
// that ask for something else under a key that devices already have, and those
// that get a new key, and so happen again, though their version does not say so.
func (p *Plan) CompareWith(old *Plan) (Findings, error) {
	var found Findings
	for _, e := range p.Effects {
		for _, was := range old.Effects {
			if err := p.compare(e, old, was, &found); err != nil {
				return found, err
			}
		}
	}
	return found, nil
}

func (p *Plan) compare(e Effect, old *Plan, was Effect, found *Findings) error {
	same := was.Name == e.Name && was.Version == e.Version
	renamed := was.Version == e.Version && e.Class.AtMostOnce() && was.Class.AtMostOnce() && !p.declares(was.Name) && !old.declares(e.Name)
	switch {
	case !same && !renamed, !was.Class.AtMostOnce() && !e.Class.AtMostOnce():
		return nil
	case same && was.Class.AtMostOnce() != e.Class.AtMostOnce() && was.Class.Ledgered() && e.Class.Ledgered() && cmp.Or(was.OncePer, e.OncePer) == effect.PerDevice:
		found.fail(p.Errorf(e, "class", "conflict: it was %s under the same key: %s", was.Class, conflictAdvice))
		return nil
	case same && was.OncePer != e.OncePer && was.Class.AtMostOnce():
		found.fail(p.Errorf(e, "once_per", "was %q, so the old receipts do not count and the effect happens again: %s", was.OncePer, repeatAdvice))
		return nil
	case same && was.OncePer != e.OncePer:
		found.fail(p.Errorf(e, "class", "was %s, which left no receipt that counts, so the effect happens again: %s", was.Class, repeatAdvice))
		return nil
	case same && visible.Alike(p.scopeName(e), old.scopeName(was)):
		found.fail(p.Errorf(e, "once_per", "the %s %+q only looks like %+q, so the effect happens again: %s", e.OncePer, p.scopeName(e), old.scopeName(was), repeatAdvice))
		return nil
	case p.scopeName(e) != old.scopeName(e):
		return nil
	}
	before, oldErr := old.Content(was)
	after, err := p.Content(e)
	switch changed := changedFields(before, after); {
	case err != nil || oldErr != nil:
		return cmp.Or(err, oldErr)
	case renamed && len(changed) == 0:
		found.fail(p.Errorf(e, "name", "looks like %s renamed, and under a new name the effect happens again: %s", was.Name, repeatAdvice))
	case renamed || len(changed) == 0 || p.hasNewImage(e, old):
	default:
		found.fail(p.Errorf(e, changed[0], "conflict: %s changed under the same key: %s", strings.Join(changed, " and "), conflictAdvice))
	}
	return nil
}

func (p *Plan) declares(name string) bool {
	return slices.ContainsFunc(p.Effects, func(e Effect) bool { return e.Name == name })
}

// scopeName is the release or the transition that the plan gives the effect's key.
func (p *Plan) scopeName(e Effect) string {
	return map[effect.Per]string{effect.PerRelease: p.Release, effect.PerTransition: p.Transition}[e.OncePer]
}

// hasNewImage reports whether the two directories show that another image gives the effect a new key.
func (p *Plan) hasNewImage(e Effect, old *Plan) bool {
	if e.OncePer != effect.PerSlot {
		return false
	}
	before, after := old.imageOf(e), p.imageOf(e)
	return before != "" && after != "" && before != after
}

// imageOf is the digest of the effect's image, or empty if it cannot be told.
func (p *Plan) imageOf(e Effect) string {
	manifest, _ := p.Manifest() // Check reports a bad one.
	if manifest == nil {
		return ""
	}
	for _, image := range manifest.Images {
		implied := e.SlotClass == "" && image.Calls(e.On.Hook())
		if image.Class != e.SlotClass && !implied {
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
