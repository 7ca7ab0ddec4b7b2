package console

import (
	"fmt"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/wire/digest"
)

type bundlesView struct{ fleet.Page[fleet.Bundle] }

func (bundlesView) Title() string { return "Bundles" }

func loadBundles(v *visit) (view, error) {
	bundles, err := v.fleet.Bundles.List(v.ctx, v.by, v.paging())
	return bundlesView{bundles}, err
}

// bundleChoice is one option of a form.
type bundleChoice struct {
	SHA256 digest.SHA256
	Label  string
}

// bundleChoices lists the newest bundles, all but one.
func (v *visit) bundleChoices(except digest.SHA256) (choices []bundleChoice, err error) {
	bundles, err := v.fleet.Bundles.List(v.ctx, v.by, fleet.Paging{Limit: fleet.MaxPageSize})
	for _, bundle := range bundles.Items {
		if bundle.SHA256 != except {
			known := split(strings.Join([]string{bundle.Version, bundle.Name, bundle.SHA256.Short()}, "\n"), "\n")
			choices = append(choices, bundleChoice{bundle.SHA256, strings.Join(known, " · ")})
		}
	}
	return choices, err
}

func (v *visit) bundleInfo() fleet.BundleInfo {
	hash := func(name string) digest.SHA256 { return digest.SHA256(strings.ToLower(v.field(name))) }
	return fleet.BundleInfo{
		Name: v.field("name"), Version: v.field("version"), Compatible: v.field("compatible"),
		SHA256: hash("sha256"), ManifestHash: hash("manifest_hash"),
	}
}

func uploadBundle(v *visit) (outcome, error) {
	file, err := v.file()
	if err != nil {
		return outcome{}, err
	}
	info := v.bundleInfo()
	info.Name = file.name
	bundle, err := v.fleet.Bundles.Upload(v.ctx, v.by, info, file)
	return outcome{notice: fmt.Sprintf("Stored %s with SHA-256 %s.", file.name, bundle.SHA256), next: "/bundles"}, err
}

func registerBundle(v *visit) (outcome, error) {
	typed := fields{Values: v.form}
	remote := fleet.RemoteBundle{BundleInfo: v.bundleInfo(), URL: typed.text("url"), Size: typed.size("size")}
	if typed.err != nil {
		return outcome{}, typed.err
	}
	bundle, err := v.fleet.Bundles.Register(v.ctx, v.by, remote)
	return outcome{notice: fmt.Sprintf("Registered %s.", bundle.Title()), next: "/bundles"}, err
}

func bundleActions() map[string]action {
	return map[string]action{"upload": uploadBundle, "register": registerBundle, "reinstate": reinstateBundle}
}
