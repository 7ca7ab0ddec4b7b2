package console

import (
	"cmp"
	"fmt"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

type bundlesView struct {
	fleet.Page[fleet.Bundle]
	// Deleted is set if the page lists the deleted bundles.
	Deleted bool
	// Editing is the bundle whose notes are in a form, or nil.
	Editing *fleet.Bundle
	// Recalls names the recall of each bundle that has one, also through a campaign.
	Recalls map[digest.SHA256]string
}

func (bundlesView) Title() string { return "Bundles" }

// SeenNotes stands for the notes that the form shows.
func (b bundlesView) SeenNotes() digest.SHA256 { return notesDigest(*b.Editing) }

func loadBundles(v *visit) (view, error) {
	list, deleted := v.fleet.Bundles.List, v.query.Has("deleted")
	if deleted {
		list = v.fleet.Bundles.ListDeleted
	}
	bundles, listErr := list(v.ctx, v.by, v.paging())
	recalls, recallsErr := v.fleet.Bundles.Recalls(v.ctx, v.by)
	shown, err := bundlesView{Page: bundles, Deleted: deleted, Recalls: recalls}, cmp.Or(listErr, recallsErr)
	if name := v.query.Get("notes"); name != "" && err == nil {
		shown.Editing = new(fleet.Bundle)
		*shown.Editing, err = v.fleet.Bundles.Get(v.ctx, v.by, name)
	}
	return shown, err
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
		SHA256: hash("sha256"), ManifestHash: hash("manifest_hash"), Notes: v.field("notes"),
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
	notice := fmt.Sprintf("Stored %s as %s for %s, with SHA-256 %s.", file.name, bundle.Title(), cmp.Or(bundle.Compatible, "any board"), bundle.SHA256)
	return outcome{notice: notice, next: "/bundles"}, err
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

// saveNotes takes a form that names the notes which it showed.
func saveNotes(v *visit) (outcome, error) {
	bundle, err := v.fleet.Bundles.Get(v.ctx, v.by, v.field("subject"))
	if err != nil {
		return outcome{}, err
	}
	notes, err := rollout.CleanNotes(v.field("notes"))
	if err != nil {
		return outcome{}, err
	}
	if seen := v.field("seen"); seen != string(notesDigest(bundle)) && notes != bundle.Notes {
		return outcome{}, reason.Stale.Because("somebody else has changed these release notes, and yours were not saved").Then("compare the two, and save again")
	}
	_, err = v.fleet.Bundles.SetNotes(v.ctx, v.by, string(bundle.SHA256), fleet.NotesRequest{Notes: &notes})
	return outcome{notice: fmt.Sprintf("Saved the release notes of %s.", bundle.Title()), next: "/bundles"}, err
}

func notesDigest(bundle fleet.Bundle) digest.SHA256 { return digest.Of([]byte(bundle.Notes)) }

// Deletion is the button of a bundle that is kept.
func (bundlesView) Deletion(bundle fleet.Bundle) control {
	const warning = "No device can then be given %s, not even by a later recall, until it is uploaded again. Its history and its recalls stay."
	return control{Do: "delete", Subject: string(bundle.SHA256), Label: "Delete", Danger: true, Warning: fmt.Sprintf(warning, bundle.Title())}
}

func deleteBundle(v *visit) (outcome, error) {
	deleted, err := v.fleet.Bundles.Delete(v.ctx, v.by, v.field("subject"))
	if err != nil {
		return outcome{}, err
	}
	return outcome{notice: fmt.Sprintf("You deleted %s.", deleted.Items[0].Title()), next: "/bundles"}, nil
}

func bundleActions() map[string]action {
	return map[string]action{"upload": uploadBundle, "register": registerBundle, "notes": saveNotes, "reinstate": reinstateBundle, "delete": deleteBundle}
}
