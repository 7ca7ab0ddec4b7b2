package console

import (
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
}

func (v *visit) newestBundles() ([]fleet.Bundle, error) {
	bundles, err := v.fleet.Bundles.List(v.ctx, v.by, fleet.Paging{Limit: fleet.MaxPageSize})
	return bundles.Items, err
}

// releaseChoices lists the newest bundles that may run, all but some. A release for several boards comes before its bundles.
func (v *visit) releaseChoices(except ...fleet.Bundle) (choices []releaseChoice, err error) {
	bundles, err := v.newestBundles()
	bundles = slices.DeleteFunc(bundles, func(bundle fleet.Bundle) bool {
		return bundle.RecalledBy != "" || slices.ContainsFunc(except, func(other fleet.Bundle) bool { return other.SHA256 == bundle.SHA256 })
	})
	boards := map[string][]string{}
	for _, bundle := range bundles {
		boards[bundle.Version] = append(boards[bundle.Version], bundle.Compatible)
	}
	for _, bundle := range bundles {
		if release := boards[bundle.Version]; bundle.Version != "" && isOneForEachBoard(release) {
			choices = append(choices, releaseChoice{digest.SHA256(bundle.Version), bundle.Version + " · all " + count(len(release), "board")})
			delete(boards, bundle.Version)
		}
		known := split(strings.Join([]string{bundle.Version, bundle.Compatible, bundle.Name, bundle.SHA256.Short()}, "\n"), "\n")
		choices = append(choices, releaseChoice{bundle.SHA256, strings.Join(known, " · ")})
	}
	return choices, err
}

func isOneForEachBoard(compatibles []string) bool {
	distinct := slices.Compact(slices.Sorted(slices.Values(compatibles)))
	return len(compatibles) > 1 && len(distinct) == len(compatibles) && !slices.Contains(compatibles, "")
}
