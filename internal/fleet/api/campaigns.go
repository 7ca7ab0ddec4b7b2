package api

import (
	"context"
	"time"

	"pawl/internal/fleet"
)

func (r routes) addCampaignOperations() {
	s := r.service
	operation(r, "GET campaigns", "list-campaigns", "Campaigns, newest first", queried(s.Campaigns.List))
	operation(r, "POST campaigns", "create-campaign", "Start a campaign; safe to repeat", posted(s.Campaigns.Create))
	operation(r, "POST campaign-previews", "preview-campaign", "Whom a campaign would reach", posted(s.Campaigns.Preview))
	operation(r, "GET campaigns/{name}", "get-campaign", "A campaign, by name or id", func(ctx context.Context, by fleet.Operator, in *struct {
		Named
		Wait int `query:"wait" minimum:"0" maximum:"300" doc:"Seconds to wait for the campaign to stop running."`
	}) (fleet.Campaign, error) {
		return s.Campaigns.Await(ctx, by, in.Name, time.Duration(in.Wait)*time.Second)
	})
	operation(r, "GET campaigns/{name}/members", "list-members", "A campaign's devices, in order of id", func(ctx context.Context, by fleet.Operator, in *struct {
		Named
		fleet.MemberQuery
	}) (fleet.Page[fleet.Member], error) {
		return s.Campaigns.Members(ctx, by, in.Name, in.MemberQuery)
	})
	onNamed(r, "POST campaigns/{name}/pause", "pause-campaign", "Hold its devices where they are", s.Campaigns.Pause)
	onNamed(r, "POST campaigns/{name}/resume", "resume-campaign", "Go on after a pause or a halt", s.Campaigns.Resume)
	onNamed(r, "POST campaigns/{name}/advance", "advance-campaign", "Open the next wave now", s.Campaigns.Advance)
	onNamed(r, "POST campaigns/{name}/cancel", "cancel-campaign", "Stop it for good, or take some devices out of it", s.Campaigns.Cancel)
	onNamed(r, "POST campaigns/{name}/recall", "recall-campaign", "Take devices back to their previous bundles", s.Campaigns.Recall)
	onNamed(r, "POST campaigns/{name}/approve", "approve-campaign", "Approve the install", s.Campaigns.Approve)
	onNamed(r, "POST campaigns/{name}/retry", "retry-campaign", "Allow failed devices one more attempt", s.Campaigns.Retry)
}
