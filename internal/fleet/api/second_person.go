package api

func (r routes) addSecondPersonOperations() {
	s := r.service
	operation(r, "GET settings", "get-settings", "The fleet's own settings", bare(s.Settings))
	operation(r, "PATCH settings", "change-settings", "Change the fleet's settings, for every replica", posted(s.ChangeSettings))
	onNamed(r, "POST campaigns/{name}/release", "release-campaign", "As a second person, let a campaign begin, or a recall give its fallback", s.Campaigns.Release)
}
