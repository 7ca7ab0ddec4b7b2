package console

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

// The form of a new campaign puts its fields in the page's address, and creating
// it posts the preview's id to that address. So what is created is what was previewed.

type draftCampaignView struct {
	Bundles []releaseChoice
	// Stones are the form's rows of stepping stones, with an empty one to fill.
	Stones  []fleet.Stone
	Preview *fleet.Preview
	// RecalledBy names a recall that the chosen bundle would override.
	RecalledBy string
	// Members are one page of the preview's devices.
	Members fleet.Page[fleet.PreviewMember]
}

func (draftCampaignView) Title() string { return "New campaign" }

func loadDraftCampaign(v *visit) (view, error) {
	bundles, err := v.releaseChoices()
	if err != nil {
		return nil, err
	}
	spec, err := readSpec(v.query)
	for _, stone := range spec.Via {
		bundles = including(bundles, stone.Bundle)
	}
	shown := draftCampaignView{Bundles: including(bundles, spec.Bundle), Stones: append(spec.Via, fleet.Stone{})}
	if i := slices.IndexFunc(bundles, func(c releaseChoice) bool { return c.Name == spec.Bundle }); i >= 0 {
		shown.RecalledBy = bundles[i].RecalledBy
	}
	// A live update is for the page's header, and must not cost a preview.
	if !v.query.Has("preview") || v.isLiveUpdate() {
		return shown, nil
	}
	var preview fleet.Preview
	if err == nil {
		preview, err = v.fleet.Campaigns.Preview(v.ctx, v.by, spec)
	}
	if err == nil {
		shown.Preview, shown.Members = &preview, pageOfPreview(preview.Members, v.query.Get("after"))
	} else {
		v.refuse(inFormWords(err)) // The form stays on the page, to be corrected.
	}
	return shown, nil
}

var formWords = strings.NewReplacer("max_failure_percent", "failures tolerated", "quorum_percent", "quorum", "soak_seconds", "soak", "silence_seconds", "silence",
	"max_in_flight", "most in flight", "from_versions", "from versions", "not_before", "not before", "not_after", "not after",
	"not_seen_for", "not seen for", "seen_within", "seen within")

// inFormWords names the fields of a spec or a query as their form does.
func inFormWords(err error) error {
	if why := reason.Of(err); why.Code == reason.BadRequest {
		return why.Code.Because("%s", formWords.Replace(why.Text)).Then("%s", why.Next)
	}
	return err
}

// pageOfPreview puts first the devices that an operator may not expect.
func pageOfPreview(members []fleet.PreviewMember, after string) fleet.Page[fleet.PreviewMember] {
	const pageSize = 100
	rank := func(m fleet.PreviewMember) int {
		return slices.Index([]bool{m.Downgraded, m.Dropped != "", true}, true)
	}
	members = slices.SortedStableFunc(slices.Values(members), func(a, b fleet.PreviewMember) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Wave, b.Wave))
	})
	return pageOf(members, after, pageSize)
}

func createCampaign(v *visit) (outcome, error) {
	spec, err := readSpec(v.query)
	if err != nil {
		return outcome{}, err
	}
	if spec.Preview = v.field("preview"); spec.Preview == "" {
		return outcome{}, reason.BadRequest.Because("the form names no preview").Then("start the campaign from this page")
	}
	_, absent := v.fleet.Campaigns.Get(v.ctx, v.by, spec.Name)
	campaign, err := v.fleet.Campaigns.Create(v.ctx, v.by, spec)
	if err != nil {
		return outcome{}, err
	}
	notice := fmt.Sprintf("You started %s, which installs %s on %s.", campaign.Name, campaign.Bundles[0].Title(), count(campaign.Total.Devices, "device"))
	if campaign.AwaitsRelease {
		notice = fmt.Sprintf("You created %s. It gives nothing until a second person releases it.", campaign.Name)
	}
	if absent == nil {
		notice = fmt.Sprintf("Nothing was started: %s exists already, and is %s. %s started it.", campaign.Name, campaign.State, campaign.CreatedBy)
	}
	return outcome{notice: notice, next: campaignPath(campaign.ID)}, nil
}

func readSpec(values url.Values) (fleet.Spec, error) {
	typed := fields{Values: values}
	spec := fleet.Spec{
		Name: typed.text("name"), Bundle: digest.SHA256(typed.text("bundle")), Selector: typed.text("selector"), Closed: typed.Has("closed"), Among: typed.text("among"),
		Waves: typed.percentages("waves"), MaxFailurePercent: typed.number("max_failures"), QuorumPercent: typed.number("quorum"),
		SoakSeconds: typed.seconds("soak"), SilenceSeconds: typed.seconds("silence"),
		Canaries: typed.number("canaries"), ManualAdvance: typed.Has("manual_advance"),
		MaxInFlight: typed.number("max_in_flight"), AllowDowngrade: typed.Has("allow_downgrade"), CountWritten: typed.Has("count_written"),
		Attempts: typed.number("attempts"), Approval: typed.Has("approval"),
		NotBefore: typed.instant("not_before"), NotAfter: typed.instant("not_after"),
		Transition: typed.text("transition"), FromVersions: split(typed.text("from_versions"), ","),
	}
	bundles, versions := values["via"], values["via_from"]
	for i := range min(len(bundles), len(versions)) {
		if stone := (fleet.Stone{Bundle: digest.SHA256(bundles[i]), FromVersions: split(versions[i], ",")}); stone.Bundle != "" || stone.FromVersions != nil {
			spec.Via = append(spec.Via, stone)
		}
	}
	return spec, typed.err
}

// startAgain is the address of a form with an earlier campaign's settings, less its name and the times that have passed.
func startAgain(spec fleet.Spec, now time.Time) string {
	var waves []string
	for _, percent := range spec.Waves {
		waves = append(waves, strconv.Itoa(percent))
	}
	values := url.Values{}
	set := func(name, value string, applies bool) {
		if applies {
			values.Set(name, value)
		}
	}
	for name, text := range map[string]string{
		"bundle": string(spec.Bundle), "selector": spec.Selector, "among": spec.Among, "waves": strings.Join(waves, ", "),
		"transition": spec.Transition, "from_versions": strings.Join(spec.FromVersions, ", "),
	} {
		set(name, text, text != "")
	}
	for name, number := range map[string]int{
		"max_failures": spec.MaxFailurePercent, "quorum": spec.QuorumPercent, "canaries": spec.Canaries, "max_in_flight": spec.MaxInFlight, "attempts": spec.Attempts,
	} {
		set(name, strconv.Itoa(number), number != 0)
	}
	for name, on := range map[string]bool{
		"closed": spec.Closed, "manual_advance": spec.ManualAdvance, "allow_downgrade": spec.AllowDowngrade, "approval": spec.Approval, "count_written": spec.CountWritten,
	} {
		set(name, "on", on)
	}
	set("soak", duration(spec.SoakSeconds), spec.SoakSeconds != 0)
	set("silence", duration(spec.SilenceSeconds), spec.SilenceSeconds != 0)
	set("not_before", spec.NotBefore.UTC().Format(instantLayout), spec.NotBefore.After(now))
	set("not_after", spec.NotAfter.UTC().Format(instantLayout), spec.NotAfter.After(now))
	for _, stone := range spec.Via {
		values.Add("via", string(stone.Bundle))
		values.Add("via_from", strings.Join(stone.FromVersions, ", "))
	}
	return withQuery("/campaigns/new", values, nil)
}
