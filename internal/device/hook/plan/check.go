package plan

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"pawl/internal/device/effect"
	"pawl/internal/rauc/bundle"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

// Invocation is one effect at one place where it will run.
type Invocation struct {
	Hook      Point        `json:"hook"`
	SlotClass slot.Class   `json:"slot_class,omitempty"`
	Effect    string       `json:"effect"`
	Version   int          `json:"version"`
	Class     effect.Class `json:"class"`
	OncePer   effect.Per   `json:"once_per,omitempty"`
	// Replay says what makes a second call safe.
	Replay string `json:"replay"`
}

// Findings are what a check found. A plan with errors must not ship.
type Findings struct {
	// Inventory is in the order of an install.
	Inventory []Invocation `json:"inventory"`
	Errors    []string     `json:"errors"`
}

// fail notes a mistake once. Nil is none.
func (f *Findings) fail(err error) {
	if err != nil && !slices.Contains(f.Errors, err.Error()) {
		f.Errors = append(f.Errors, err.Error())
	}
}

// Manifest reads the manifest beside the plan. It is nil if there is none.
func (p *Plan) Manifest() (*bundle.Manifest, error) {
	manifest, err := bundle.ReadManifest(p.source.Files)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, reason.BadPlan.Because("%v", err).Then("correct the manifest in %s", p.source.Dir)
	}
	return manifest, nil
}

// CheckAmbiguity fails if RAUC would call the effect for several slots and the plan
// does not say which it means.
func (p *Plan) CheckAmbiguity(e Effect, manifest *bundle.Manifest) error {
	if manifest == nil || e.SlotClass != "" || !e.On.IsSlotHook() {
		return nil
	}
	if classes := manifest.ClassesCalling(e.On.Hook()); len(classes) > 1 {
		return p.Errorf(e, "slot_class", "is required, because the manifest enables %s for several images: %v", e.On, classes)
	}
	return nil
}

// Check reads the plan against its manifest, which is nil for a root
// filesystem's plan, and against the files beside it.
func (p *Plan) Check(manifest *bundle.Manifest) Findings {
	var found Findings
	// What a misspelt manifest seems to lack would only mislead.
	if found.fail(checkManifestSpelling(manifest)); len(found.Errors) > 0 {
		return found
	}
	for _, slip := range p.Slips() {
		found.fail(slip)
	}
	for _, e := range p.Effects {
		p.checkPastGates(e, &found)
		switch {
		case e.On.IsStage() && manifest != nil:
			found.fail(p.Errorf(e, "on", "%s never runs from a bundle; it belongs in the root filesystem's /etc/pawl/effects.toml", e.On))
		case !e.On.IsStage() && manifest == nil:
			found.fail(p.Errorf(e, "on", "%s is one of RAUC's hooks, and there is no %s beside the plan", e.On, bundle.ManifestName))
		case !e.On.IsStage():
			found.fail(p.checkReachable(e, manifest))
		}
		p.checkCommands(e, &found)
		p.checkVariables(e, &found)
	}
	if !p.file.Has("effect") && len(p.Resolutions)+len(p.AcceptCompatible) == 0 {
		found.fail(fmt.Errorf("%s declares no effect: add one, or write effect = [] if there is none", p.source.path()))
	}
	if manifest != nil {
		p.checkManifest(manifest, &found)
	}
	found.Inventory = p.inventory(manifest)
	return found
}

// checkReachable fails unless RAUC calls the effect's hook, for exactly the slots meant.
func (p *Plan) checkReachable(e Effect, manifest *bundle.Manifest) error {
	hook := e.On.Hook()
	images := slices.DeleteFunc(slices.Clone(manifest.Images), func(image bundle.Image) bool {
		return e.SlotClass != "" && image.Class != e.SlotClass
	})
	some := func(holds func(bundle.Image) bool) bool { return slices.ContainsFunc(images, holds) }
	switch {
	case manifest.HookFile == "":
		return p.Errorf(e, "on", "the manifest names no hook: add [hooks] with filename=")
	case hook == bundle.InstallCheck && !manifest.InstallCheck:
		return p.Errorf(e, "on", "the manifest does not enable install-check: add hooks=install-check under [hooks]")
	case hook == bundle.InstallCheck:
		return nil
	case manifest.Handler != "":
		return p.Errorf(e, "on", "the manifest's [handler] replaces RAUC's installation, and excludes %s", hook)
	case len(images) == 0 && e.SlotClass != "":
		return p.Errorf(e, "slot_class", "the manifest has no image of class %s", e.SlotClass)
	case some(func(i bundle.Image) bool { return i.Calls(hook) }):
		return p.CheckAmbiguity(e, manifest)
	case some(func(i bundle.Image) bool { return i.Calls(bundle.Install) }):
		return p.Errorf(e, "on", "the image's install hook excludes %s", hook)
	}
	return p.Errorf(e, "on", "the manifest does not enable %s: add hooks=%s to the image", hook, hook)
}

func (p *Plan) checkManifest(manifest *bundle.Manifest, found *Findings) {
	for _, class := range manifest.ClassesCalling(bundle.Install) {
		if !slices.ContainsFunc(p.At(Install, class), Effect.HasSideEffects) {
			found.fail(fmt.Errorf("%s: image %s has an install hook, and no effect writes its slot", bundle.ManifestName, class))
		}
	}
	for _, image := range manifest.Images {
		found.fail(p.checkImage(image))
	}
	if !manifest.InstallCheck && p.NeedsLedger(InstallCheck, "") {
		found.fail(fmt.Errorf("%s: the plan uses the ledger, and without install-check an install that must fail would first overwrite "+
			"the fallback slot: add hooks=install-check under [hooks]", bundle.ManifestName))
	}
	if !manifest.InstallCheck && len(p.AcceptCompatible) > 0 {
		found.fail(p.file.Errorf("accept_compatible", "works only with hooks=install-check in the manifest"))
	}
}

func (p *Plan) checkImage(image bundle.Image) error {
	for _, hook := range image.Hooks {
		if image.Filename == "" && slices.ContainsFunc(p.At(Point(hook), image.Class), Effect.HasSideEffects) {
			return fmt.Errorf("%s: image %s has no file, so a device with install-same=false runs its effects for the first release only: "+
				"give it a filename whose content changes with each release", bundle.ManifestName, image.Class)
		}
	}
	return nil
}

// HasSideEffects reports whether the effect does anything besides checking.
func (e Effect) HasSideEffects() bool { return e.Class != effect.Check }

func (p *Plan) inventory(manifest *bundle.Manifest) []Invocation {
	var inventory []Invocation
	add := func(point Point, class slot.Class) {
		for _, e := range p.At(point, class) {
			inventory = append(inventory, Invocation{
				Hook: point, SlotClass: class, Effect: e.Name, Version: e.Version, Class: e.Class, OncePer: e.OncePer, Replay: e.describeReplay(),
			})
		}
	}
	if manifest != nil {
		if manifest.InstallCheck {
			add(InstallCheck, "")
		}
		var seen []slot.Class
		for _, image := range manifest.Images {
			for _, hook := range bundle.Hooks {
				if !slices.Contains(seen, image.Class) && slices.Contains(manifest.ClassesCalling(hook), image.Class) {
					add(Point(hook), image.Class)
				}
			}
			seen = append(seen, image.Class)
		}
	}
	add(Boot, "")
	add(Confirmed, "")
	return inventory
}

func (e Effect) describeReplay() string {
	var means []string
	if e.Queryable() {
		means = append(means, "query")
	}
	if e.Keyed {
		means = append(means, "key")
	}
	switch {
	case !e.Class.Ledgered():
		return "runs again"
	case len(means) == 0:
		return "operator"
	case e.KeyLifetime.Milliseconds() > 0:
		return fmt.Sprintf("%s for %s, then operator", strings.Join(means, " or "), e.KeyLifetime)
	}
	return strings.Join(means, " or ")
}
