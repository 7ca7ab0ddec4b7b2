package console

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/wire/digest"
)

// releaseChoice is one option of a form.
type releaseChoice struct {
	// Name is a bundle's digest, or the version of a release.
	Name  digest.SHA256
	Label string
	// RecalledBy names the recall of a campaign that had it. A new campaign would override that.
	RecalledBy string
}

func (v *visit) newestBundles() ([]fleet.Bundle, error) {
	bundles, err := v.fleet.Bundles.List(v.ctx, v.by, fleet.Paging{Limit: fleet.MaxPageSize})
	return bundles.Items, err
}

// releaseChoices lists the newest bundles that may run, all but some. A release for several
// boards comes before its bundles, and what a campaign's recall forbids comes last, and says so.
func (v *visit) releaseChoices(except ...fleet.Bundle) (choices []releaseChoice, err error) {
	bundles, listErr := v.newestBundles()
	recalls, recallsErr := v.fleet.Bundles.Recalls(v.ctx, v.by)
	bundles = slices.DeleteFunc(bundles, func(bundle fleet.Bundle) bool {
		return bundle.RecalledBy != "" || slices.ContainsFunc(except, func(other fleet.Bundle) bool { return other.SHA256 == bundle.SHA256 })
	})
	boards, versionRecalls := map[string][]string{}, map[string]string{}
	for _, bundle := range bundles {
		boards[bundle.Version] = append(boards[bundle.Version], bundle.Compatible)
		versionRecalls[bundle.Version] = cmp.Or(versionRecalls[bundle.Version], recalls[bundle.SHA256])
	}
	for _, bundle := range bundles {
		if release := boards[bundle.Version]; bundle.Version != "" && isOneForEachBoard(release) {
			choices = append(choices, releaseChoice{digest.SHA256(bundle.Version), bundle.Version + " · all " + count(len(release), "board"), versionRecalls[bundle.Version]})
			delete(boards, bundle.Version)
		}
		known := split(strings.Join([]string{bundle.Version, bundle.Compatible, bundle.Name, bundle.SHA256.Short()}, "\n"), "\n")
		choices = append(choices, releaseChoice{bundle.SHA256, strings.Join(known, " · "), recalls[bundle.SHA256]})
	}
	var sound, recalled []releaseChoice
	for _, choice := range choices {
		if choice.RecalledBy == "" {
			sound = append(sound, choice)
		} else {
			choice.Label = "Recalled: " + choice.Label
			recalled = append(recalled, choice)
		}
	}
	return append(sound, recalled...), errors.Join(listErr, recallsErr)
}

// including adds a choice for what the page's address names, so that a form never shows another bundle than its preview.
func including(choices []releaseChoice, name digest.SHA256) []releaseChoice {
	if name == "" || slices.ContainsFunc(choices, func(c releaseChoice) bool { return c.Name == name }) {
		return choices
	}
	return append(choices, releaseChoice{Name: name, Label: string(name)})
}

func isOneForEachBoard(compatibles []string) bool {
	distinct := slices.Compact(slices.Sorted(slices.Values(compatibles)))
	return len(compatibles) > 1 && len(distinct) == len(compatibles) && !slices.Contains(compatibles, "")
}
