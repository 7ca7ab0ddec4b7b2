package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing/fstest"
	"time"

	"pawl/internal/device/hook/plan"
	"pawl/internal/rauc/bundle"
	"pawl/internal/rauc/simulated"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
	"pawl/test/sim/oracle"
	"pawl/test/sim/scenario"
)

// What the plans promise about their targets, and the targets keep to exactly.
const (
	callTimeout = 10 * time.Second
	settleTime  = 20 * time.Second
	keyLifetime = 3 * time.Minute
)

// kind is an effect that a product may have, with how its target really behaves.
type kind struct {
	name      string
	on        plan.Point
	slotClass string
	// per is empty for the one assignment.
	per                    string
	http, keyed, queryable bool
	forgets, optional      bool
	// compensates names the kind that it makes up for. Both happen once per device.
	compensates string
	// handsOver is set if its command leaves the work to a daemon, which can take the settle time.
	handsOver bool
}

var kinds = []kind{
	{name: "order", on: plan.PreInstall, slotClass: "rootfs", per: "transition", http: true, keyed: true, queryable: true, forgets: true},
	{name: "event", on: plan.PostInstall, slotClass: "rootfs", per: "release", http: true, keyed: true, forgets: true},
	{name: "stamp", on: plan.PostInstall, slotClass: "rootfs", per: "slot"},
	{name: "calibrate", on: plan.PostInstall, slotClass: "rootfs", per: "device", queryable: true, handsOver: true},
	{name: "count", on: plan.PostInstall, slotClass: "appfs", per: "release", keyed: true, optional: true},
	{name: "register", on: plan.PostInstall, slotClass: "appfs", per: "release", http: true, queryable: true},
	{name: "firmware", on: plan.PostInstall, slotClass: "appfs", queryable: true},
	{name: "open", on: plan.PostInstall, slotClass: "rootfs", per: "device"},
	{name: "close", on: plan.PostInstall, slotClass: "rootfs", per: "device", queryable: true, compensates: "open"},
	{name: "announce", on: plan.Boot, per: "release", http: true, keyed: true},
	{name: "fuse", on: plan.Confirmed, per: "release", queryable: true, handsOver: true},
}

func kindNamed(name string) kind {
	return kinds[slices.IndexFunc(kinds, func(k kind) bool { return k.name == name })]
}

// deed is the act that the effect stands for when a release goes to a side.
func (k kind) deed(r *release, side oracle.Side) oracle.Deed {
	switch k.per {
	case "", "device":
		return oracle.Deed(k.name)
	case "slot":
		return oracle.Deed(fmt.Sprintf("%s of release %s on side %d", k.name, r.version, side))
	}
	return oracle.Deed(k.name + " of release " + r.version)
}

func (k kind) declare(version string) string {
	var text strings.Builder
	line := func(when bool, format string, args ...any) {
		if when {
			fmt.Fprintf(&text, format+"\n", args...)
		}
	}
	line(true, "[[effect]]\nname = %q\non = %q\ntimeout = %q", k.name, k.on, callTimeout)
	line(k.slotClass != "", "slot_class = %q", k.slotClass)
	line(k.per == "", "class = 'assign'\ninputs = { version = %q }", version)
	line(k.per != "", "class = 'external'\nonce_per = %q\non_unknown = 'hold'", k.per)
	line(k.compensates != "", "compensates = %q", k.compensates)
	line(k.optional, "on_failure = 'continue'")
	line(k.keyed, "keyed = true")
	line(k.keyed && !k.forgets, "key_lifetime = 'forever'")
	line(k.forgets, "key_lifetime = %q", keyLifetime)
	line(!k.http, "run = ['./%s']", k.name)
	line(!k.http && k.queryable, "query = ['./%s', 'query']", k.name)
	line(k.handsOver, "settle = %q", settleTime)
	line(k.http, "settle = %q\nhttp.url = 'https://service.example/%s'", settleTime, k.name)
	line(k.http && k.queryable, "http.query_url = 'https://service.example/%s/${PAWL_EFFECT_KEY}'", k.name)
	return text.String()
}

// release is one bundle of the product.
type release struct {
	*build
	health scenario.Health
}

// build is what a release has in common with those of other runs.
type build struct {
	recipe
	kinds    []kind
	bundle   simulated.Bundle
	artifact statement.Artifact
	// hooks is the plan in the bundle, and stages the one in its root filesystem.
	hooks, stages *plan.Plan
}

func (b *build) name() oracle.Bundle {
	return oracle.Bundle{Version: b.version, Board: cmp.Or(b.compatible, simulated.Compatible)}
}

// own is a release as it is built for this board.
func (b *board) own(r *release) *release {
	if r.compatible == b.compatible() {
		return r
	}
	other := r.recipe
	other.compatible = b.compatible()
	return &release{build: other.build(), health: r.health}
}

func (b *build) transition() string { return "to-" + b.version }

// makeReleases makes a product's three. The first is sound, so that there is always a repair.
func (w *world) makeReleases(product scenario.Product, healths map[string]scenario.Health) {
	made := recipe{installCheck: product.InstallCheck}
	for _, name := range product.Effects {
		made.effects |= 1 << slices.Index(kinds, kindNamed(name))
	}
	for i, version := range scenario.Versions {
		made.version, made.effects = version, inTurn(made.effects, i == len(scenario.Versions)-1)
		w.releases = append(w.releases, &release{build: made.build(), health: healths[version]})
	}
}

// release is nil if there is none with this version.
func (w *world) release(version string) *release {
	if i := slices.IndexFunc(w.releases, func(r *release) bool { return r.version == version }); i >= 0 {
		return w.releases[i]
	}
	return nil
}

func (w *world) releaseOf(bundle digest.SHA256) *release {
	for _, b := range w.boards {
		for _, r := range w.releases {
			if own := b.own(r); own.artifact.SHA256 == bundle {
				return own
			}
		}
	}
	panic("no release has the bundle " + bundle)
}

type recipe struct {
	version, compatible string
	// effects has a bit for each of kinds.
	effects      uint
	installCheck bool
}

// builds spares each run the parsing of its plans.
var builds sync.Map

func (r recipe) build() *build {
	if built, known := builds.Load(r); known {
		return built.(*build)
	}
	images := []simulated.Image{{Class: "rootfs"}, {Class: "appfs"}}
	b := &build{recipe: r, bundle: simulated.Bundle{Compatible: r.compatible, Version: r.version, InstallCheck: r.installCheck, Images: images}}
	hooks := fmt.Sprintf("release = %q\n", r.version)
	stages := []string{hooks, "soak = '20s'\n"}
	for i, k := range kinds {
		if r.effects&(1<<i) == 0 {
			continue
		}
		if b.kinds = append(b.kinds, k); k.on.IsStage() {
			stages = append(stages, k.declare(r.version))
			continue
		}
		hooks += k.declare(r.version)
		image := &images[slices.IndexFunc(images, func(image simulated.Image) bool { return string(image.Class) == k.slotClass })]
		image.Hooks = slices.Compact(append(image.Hooks, string(k.on)))
	}
	content := must(b.bundle.Encode())
	b.artifact = statement.Artifact{SHA256: digest.Of(content), Size: int64(len(content))}
	b.hooks = readPlan(fstest.MapFS{plan.FileName: {Data: []byte(hooks)}, bundle.ManifestName: {Data: b.bundle.ManifestFile()}})
	b.stages = readPlan(fstest.MapFS{plan.FileName: {Data: []byte(strings.Join(stages, ""))}})
	builds.Store(r, b)
	return b
}

func readPlan(files fstest.MapFS) *plan.Plan {
	return must(plan.Source{Dir: "/run/rauc/bundle", Files: files, Name: plan.FileName}.Read())
}
