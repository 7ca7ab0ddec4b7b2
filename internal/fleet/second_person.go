package fleet

// Settings are the fleet's own. They lie in its database, so every replica obeys them.
type Settings struct {
	SecondPerson bool `json:"second_person" doc:"A new campaign, and a recall's fallback, give nothing until another person than their author releases them."`
}

// SettingsChange leaves alone what it does not name.
type SettingsChange struct {
	SecondPerson *bool `json:"second_person,omitempty"`
}

// PendingRelease is what a second person is asked to agree to, besides the campaign's settings and bundles.
type PendingRelease struct {
	ID string `json:"id" doc:"For the release's seen."`
	// Author has made the campaign, or has chosen the recall's fallback.
	Author     string   `json:"author"`
	Devices    int      `json:"devices" doc:"How many devices its selector takes in now. Zero for a recall."`
	Downgraded int      `json:"downgraded" doc:"How many were found to run a higher version when it was made."`
	WaysBack   []Bundle `json:"ways_back,omitempty" doc:"Bundles that have the version which some of its devices run, and that no second person has seen. After the release, a recall may take devices back to them."`
	Refusal    string   `json:"refusal,omitempty" doc:"Why the operator who asks is not a second person."`
}

// CampaignRelease names what the second person saw.
type CampaignRelease struct {
	Seen string `json:"seen,omitempty" doc:"Required: the id of the campaign's pending_release. The release is refused if its bundles differ, or it takes in more devices."`
}
