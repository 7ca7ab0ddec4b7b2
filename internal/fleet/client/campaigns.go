package client

import (
	"context"
	"net/url"
	"strconv"
	"time"

	"pawl/internal/fleet"
)

// A campaign's name, below, may also be its id.

// Campaigns lists campaigns, newest first.
func (c *Client) Campaigns(ctx context.Context, query fleet.CampaignQuery) (fleet.Page[fleet.Campaign], error) {
	return get[fleet.Page[fleet.Campaign]](ctx, c, "campaigns", queryOf(query))
}

// Campaign reads a campaign with its progress.
func (c *Client) Campaign(ctx context.Context, name string) (fleet.Campaign, error) {
	return get[fleet.Campaign](ctx, c, at("campaigns", name), nil)
}

// AwaitCampaign returns once the campaign is not running or has no device, or after a wait of whole seconds.
func (c *Client) AwaitCampaign(ctx context.Context, name string, wait time.Duration) (fleet.Campaign, error) {
	return get[fleet.Campaign](ctx, c, at("campaigns", name), url.Values{"wait": {strconv.Itoa(int(wait.Seconds()))}})
}

// Members lists a campaign's devices.
func (c *Client) Members(ctx context.Context, name string, query fleet.MemberQuery) (fleet.Page[fleet.Member], error) {
	return get[fleet.Page[fleet.Member]](ctx, c, at("campaigns", name, "members"), queryOf(query))
}

// Preview tells whom a campaign would reach.
func (c *Client) Preview(ctx context.Context, spec fleet.Spec) (fleet.Preview, error) {
	return post[fleet.Preview](ctx, c, "campaign-previews", spec)
}

// CreateCampaign starts a campaign, or returns the one that has this name and spec.
func (c *Client) CreateCampaign(ctx context.Context, spec fleet.Spec) (fleet.Campaign, error) {
	return post[fleet.Campaign](ctx, c, "campaigns", spec)
}

// Pause holds a campaign's devices where they are.
func (c *Client) Pause(ctx context.Context, name string, seen fleet.Seen) (fleet.Campaign, error) {
	return post[fleet.Campaign](ctx, c, at("campaigns", name, "pause"), seen)
}

// Resume goes on after a pause or a halt.
func (c *Client) Resume(ctx context.Context, name string, asked fleet.ResumeRequest) (fleet.Campaign, error) {
	return post[fleet.Campaign](ctx, c, at("campaigns", name, "resume"), asked)
}

// Advance opens the next wave without waiting.
func (c *Client) Advance(ctx context.Context, name string, asked fleet.AdvanceRequest) (fleet.Campaign, error) {
	return post[fleet.Campaign](ctx, c, at("campaigns", name, "advance"), asked)
}

// Cancel stops a campaign for good, or takes some devices out of it.
func (c *Client) Cancel(ctx context.Context, name string, subset fleet.Subset) (fleet.Campaign, error) {
	return post[fleet.Campaign](ctx, c, at("campaigns", name, "cancel"), subset)
}

// Recall takes a campaign back. The answer's RecalledBy is the campaign that does so.
func (c *Client) Recall(ctx context.Context, name string, asked fleet.RecallRequest) (fleet.Campaign, error) {
	return post[fleet.Campaign](ctx, c, at("campaigns", name, "recall"), asked)
}

// Approve lets a campaign's devices, or some of them, install.
func (c *Client) Approve(ctx context.Context, name string, subset fleet.Subset) (fleet.Affected, error) {
	return post[fleet.Affected](ctx, c, at("campaigns", name, "approve"), subset)
}

// WaiveBudget lets a campaign's devices, or some of them, pass their limits on data.
func (c *Client) WaiveBudget(ctx context.Context, name string, subset fleet.Subset) (fleet.Affected, error) {
	return post[fleet.Affected](ctx, c, at("campaigns", name, "waive-budget"), subset)
}

// Retry grants a campaign's failed devices, or some of them, one more attempt.
func (c *Client) Retry(ctx context.Context, name string, subset fleet.Subset) (fleet.Affected, error) {
	return post[fleet.Affected](ctx, c, at("campaigns", name, "retry"), subset)
}
