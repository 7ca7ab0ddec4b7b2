package console

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/fleet"
	"pawl/internal/fleet/authority"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

type reviewView struct {
	fleet.Review
	// Bundles names those of the holdings that the database still knows.
	Bundles map[digest.SHA256]string
}

func (r reviewView) Title() string {
	if r.Freeze != nil {
		return "Restore review"
	}
	return "Authority"
}

func loadReview(v *visit) (view, error) {
	review, err := v.fleet.Authority.Review(v.ctx, v.by)
	if err != nil {
		return nil, err
	}
	choices, err := v.bundleChoices("")
	shown := reviewView{review, map[digest.SHA256]string{}}
	for _, choice := range choices {
		shown.Bundles[choice.SHA256] = choice.Label
	}
	return shown, err
}

func draftHandover(v *visit) (outcome, error) {
	rootKeys, err := v.smallFile()
	if err != nil {
		return outcome{}, err
	}
	if _, err := statement.ParseTrust(v.upload.name, []byte(rootKeys)); err != nil && v.upload.Reader != nil {
		return outcome{}, reason.BadTrust.Because("%s is not a trust file with a root key, so nothing was drafted", v.upload.name).
			Then("choose the trust.json that was made with the new root key")
	}
	return v.draft(rootKeys)
}

// keepRootKey drafts again with the fleet's present root keys.
func keepRootKey(v *visit) (outcome, error) {
	trust, err := v.trustFile()
	if err != nil {
		return outcome{}, err
	}
	return v.draft(string(trust))
}

func (v *visit) draft(rootKeysFrom string) (outcome, error) {
	draft, err := v.fleet.Authority.DraftHandover(v.ctx, v.by, fleet.DraftRequest{RootKeysFrom: rootKeysFrom})
	root := "keeps"
	if draft.ReplacesRoot {
		root = "replaces"
	}
	return said("You drafted a handover that %s the root key. Nothing changes until it is signed.", root), err
}

func completeHandover(v *visit) (outcome, error) {
	if _, err := v.file(); err != nil {
		return outcome{}, err
	}
	signed, err := v.smallFile()
	if err != nil {
		return outcome{}, err
	}
	review, err := v.fleet.Authority.CompleteHandover(v.ctx, v.by, fleet.ParseHandovers(signed))
	return outcome{notice: fmt.Sprintf("The fleet is now in epoch %s. Devices follow when they check in.", review.Epoch)}, refusedIf(review.Unchanged, err)
}

func (v *visit) trustFile() ([]byte, error) {
	trust, err := v.fleet.Authority.Trust(v.ctx, v.by)
	if err != nil {
		return nil, err
	}
	return authority.EncodeTrust(trust)
}

func downloadTrust(v *visit) error {
	content, err := v.trustFile()
	if err == nil {
		v.offer(authority.TrustFile, "application/json", content)
	}
	return err
}

func downloadDraft(v *visit) error {
	review, err := v.fleet.Authority.Review(v.ctx, v.by)
	if err != nil {
		return err
	}
	if review.Draft == nil {
		return reason.NotFound.Because("no handover is drafted")
	}
	content, err := json.Marshal(review.Draft, jsontext.WithIndent("  "))
	if err == nil {
		v.offer("draft.json", "application/json", content)
	}
	return err
}
