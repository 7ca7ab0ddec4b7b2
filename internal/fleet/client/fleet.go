package client

import (
	"context"
	"io"
	"net/http"

	"pawl/internal/fleet"
	"pawl/internal/fleet/authority"
	"pawl/internal/wire/statement"
)

// Me tells whose token the client has.
func (c *Client) Me(ctx context.Context) (fleet.Operator, error) {
	return get[fleet.Operator](ctx, c, "me", nil)
}

// Overview reads the fleet at a glance.
func (c *Client) Overview(ctx context.Context) (fleet.Overview, error) {
	return get[fleet.Overview](ctx, c, "overview", nil)
}

// Audit lists changes, newest first.
func (c *Client) Audit(ctx context.Context, query fleet.AuditQuery) (fleet.Page[fleet.AuditEntry], error) {
	return get[fleet.Page[fleet.AuditEntry]](ctx, c, "audit", queryOf(query))
}

// Trust reads the trust file that new devices need.
func (c *Client) Trust(ctx context.Context) (statement.Trust, error) {
	body, err := c.open(ctx, request{method: http.MethodGet, path: "trust"})
	if err != nil {
		return statement.Trust{}, err
	}
	defer body.Close()
	content, err := io.ReadAll(io.LimitReader(body, statement.MaxFileBytes+1))
	if err != nil {
		return statement.Trust{}, c.unreachable(err)
	}
	return statement.ParseTrust(authority.TrustFile, content)
}

// Review reads what devices hold.
func (c *Client) Review(ctx context.Context) (fleet.Review, error) {
	return get[fleet.Review](ctx, c, "review", nil)
}

// DraftHandover starts a handover.
func (c *Client) DraftHandover(ctx context.Context, asked fleet.DraftRequest) (fleet.Draft, error) {
	return post[fleet.Draft](ctx, c, "handover/draft", asked)
}

// CompleteHandover moves the fleet to the draft's epoch.
func (c *Client) CompleteHandover(ctx context.Context, signed fleet.SignedHandovers) (fleet.Review, error) {
	return post[fleet.Review](ctx, c, "handover", signed)
}

// Tokens lists all tokens, without their secrets.
func (c *Client) Tokens(ctx context.Context) (fleet.Page[fleet.Token], error) {
	return get[fleet.Page[fleet.Token]](ctx, c, "tokens", nil)
}

// CreateToken makes a token. Only this answer has its secret.
func (c *Client) CreateToken(ctx context.Context, asked fleet.TokenRequest) (fleet.Token, error) {
	return post[fleet.Token](ctx, c, "tokens", asked)
}

// KeepToken ends the suspension of a token from before a restore.
func (c *Client) KeepToken(ctx context.Context, name string) (fleet.Token, error) {
	return act[fleet.Token](ctx, c, at("tokens", name, "keep"))
}

// RevokeToken ends a token and its sessions.
func (c *Client) RevokeToken(ctx context.Context, name string) (fleet.Token, error) {
	return act[fleet.Token](ctx, c, at("tokens", name, "revoke"))
}
