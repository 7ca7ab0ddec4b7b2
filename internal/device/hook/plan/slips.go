package plan

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"pawl/internal/platform/tomlfile"
	"pawl/internal/rauc/bundle"
	"pawl/internal/wire/visible"
)

// Slips are where a valid plan may not say what its writer meant. They fail a
// check. A device still takes such a plan, which may have been released, and
// refuses only an effect that would be repeated or skipped.
func (p *Plan) Slips() []error {
	slips := []error{p.file.Slip(tomlfile.Respelled), p.file.Slip(tomlfile.Stray)}
	for _, field := range [][2]string{{"release", p.Release}, {"transition", p.Transition}, {"state_dir", p.StateDir}, {"device_id_file", p.DeviceIDFile}} {
		if err := p.checkSpelling(field[1]); err != nil {
			slips = append(slips, p.file.Errorf(field[0], "%v", err))
		}
	}
	for _, e := range p.Effects {
		if err := p.checkSpelling(e.CompensatesScope); err != nil {
			slips = append(slips, p.Errorf(e, "compensates_scope", "%v", err))
		}
		slips = append(slips, p.checkCase(e, "name", e.Name), p.checkCase(e, "compensates", e.Compensates), p.checkHeaderNames(e))
	}
	return slices.DeleteFunc(slips, func(slip error) bool { return slip == nil })
}

// IsVerbatim reports whether the plan says that it means a value to the letter.
func (p *Plan) IsVerbatim(value string) bool { return slices.Contains(p.Verbatim, value) }

func (p *Plan) checkSpelling(value string) error {
	err := visible.Check(value)
	if err == nil || p.IsVerbatim(value) {
		return nil
	}
	return fmt.Errorf("%w: correct it or, if devices already have keys under it, keep them with verbatim = [%+q] at the top of the plan", err, value)
}

// checkCase finds an effect's name that differs only in case from an earlier one's.
func (p *Plan) checkCase(e Effect, field, name string) error {
	first := slices.IndexFunc(p.Effects, func(other Effect) bool { return strings.EqualFold(other.Name, name) })
	if first < 0 || p.Effects[first].Name == name || p.IsVerbatim(name) {
		return nil
	}
	return p.Errorf(e, field, "%q and %q in line %d differ only in case, and have different keys: correct one, or keep both with verbatim = [%[1]q] at the top of the plan",
		name, p.Effects[first].Name, p.file.Line(p.Effects[first].path))
}

func (p *Plan) checkHeaderNames(e Effect) error {
	if e.HTTP == nil {
		return nil
	}
	seen := map[string]bool{}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(e.HTTP.Headers)), slices.Sorted(maps.Keys(e.HTTP.HeaderFiles))) {
		header := http.CanonicalHeaderKey(name)
		if seen[header] {
			return p.Errorf(e, "http.headers", "%s is given twice, and only one value is sent: remove the other", header)
		}
		seen[header] = true
	}
	return nil
}

// checkManifestSpelling finds a hook that RAUC would not know, or a program that it would not find.
func checkManifestSpelling(manifest *bundle.Manifest) error {
	if manifest == nil {
		return nil
	}
	if manifest.HookFile != strings.TrimSpace(manifest.HookFile) {
		return fmt.Errorf("%s: [hooks] filename %+q has a space at one end, which RAUC keeps: remove it", bundle.ManifestName, manifest.HookFile)
	}
	hooks := slices.Clone(manifest.Hooks)
	for _, image := range manifest.Images {
		hooks = append(hooks, image.Hooks...)
	}
	for _, hook := range hooks {
		if err := visible.Check(string(hook)); err != nil {
			return fmt.Errorf("%s: the hook %w, so RAUC does not know it: correct it", bundle.ManifestName, err)
		}
	}
	return nil
}
