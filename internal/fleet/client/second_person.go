package client

import (
	"context"
	"net/http"

	"pawl/internal/fleet"
)

// Settings reads the fleet's own.
func (c *Client) Settings(ctx context.Context) (fleet.Settings, error) {
	return get[fleet.Settings](ctx, c, "settings", nil)
}

// ChangeSettings returns them as they are afterwards.
func (c *Client) ChangeSettings(ctx context.Context, change fleet.SettingsChange) (fleet.Settings, error) {
	return send[fleet.Settings](ctx, c, http.MethodPatch, "settings", change)
}

// ReleaseCampaign is the second person's word on a campaign, or on a recall's fallback.
func (c *Client) ReleaseCampaign(ctx context.Context, name string, asked fleet.CampaignRelease) (fleet.Campaign, error) {
	return post[fleet.Campaign](ctx, c, at("campaigns", name, "release"), asked)
}
