package console

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/fleet"
	"pawl/internal/fleet/authority"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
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
	draft, err := v.fleet.Authority.DraftHandover(v.ctx, v.by, fleet.DraftRequest{RootKeysFrom: rootKeys})
	return outcome{notice: fmt.Sprintf("Drafted a handover from %s. Nothing changes until it is signed.", count(len(draft.From), "epoch"))}, err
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
	return outcome{notice: fmt.Sprintf("The fleet is now in epoch %s. Devices follow when they check in.", review.Epoch)}, err
}

func downloadTrust(v *visit) error {
	trust, err := v.fleet.Authority.Trust(v.ctx, v.by)
	if err != nil {
		return err
	}
	content, err := authority.EncodeTrust(trust)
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
