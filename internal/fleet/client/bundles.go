package client

import (
	"context"
	"io"
	"net/http"

	"pawl/internal/fleet"
	"pawl/internal/platform/httpclient"
	"pawl/internal/wire/reason"
)

// Bundles lists bundles, newest first.
func (c *Client) Bundles(ctx context.Context, paging fleet.Paging) (fleet.Page[fleet.Bundle], error) {
	return get[fleet.Page[fleet.Bundle]](ctx, c, "bundles", queryOf(paging))
}

// DeletedBundles lists the bundles that the fleet only remembers.
func (c *Client) DeletedBundles(ctx context.Context, paging fleet.Paging) (fleet.Page[fleet.Bundle], error) {
	return get[fleet.Page[fleet.Bundle]](ctx, c, "deleted-bundles", queryOf(paging))
}

// DeleteBundle frees the space of a bundle, or of all of a version.
func (c *Client) DeleteBundle(ctx context.Context, name string) (fleet.Page[fleet.Bundle], error) {
	return act[fleet.Page[fleet.Bundle]](ctx, c, at("bundles", name, "delete"))
}

// Bundle finds a bundle by its SHA-256, a unique prefix of that, or a unique name or version.
func (c *Client) Bundle(ctx context.Context, name string) (fleet.Bundle, error) {
	return get[fleet.Bundle](ctx, c, at("bundles", name), nil)
}

// UploadBundle streams a bundle to the server.
func (c *Client) UploadBundle(ctx context.Context, info fleet.BundleInfo, content io.Reader) (fleet.Bundle, error) {
	return call[fleet.Bundle](ctx, c, request{
		method: http.MethodPost, path: "bundles", query: queryOf(info), contentType: "application/octet-stream", body: content,
	})
}

// RegisterBundle tells the fleet of a bundle that is served elsewhere.
func (c *Client) RegisterBundle(ctx context.Context, remote fleet.RemoteBundle) (fleet.Bundle, error) {
	return post[fleet.Bundle](ctx, c, "remote-bundles", remote)
}

// SetBundleNotes replaces the release notes of a bundle, or of all of a version.
func (c *Client) SetBundleNotes(ctx context.Context, name, notes string) (fleet.Page[fleet.Bundle], error) {
	return send[fleet.Page[fleet.Bundle]](ctx, c, http.MethodPut, at("bundles", name, "notes"), fleet.NotesRequest{Notes: &notes})
}

// RecallBundle forbids a bundle, or all of a version, everywhere. It returns the recall.
func (c *Client) RecallBundle(ctx context.Context, name string, asked fleet.BundleRecallRequest) (fleet.Campaign, error) {
	return post[fleet.Campaign](ctx, c, at("bundles", name, "recall"), asked)
}

// ReinstateBundle lets a bundle, or all of a version, run again.
func (c *Client) ReinstateBundle(ctx context.Context, name string) (fleet.Page[fleet.Bundle], error) {
	return act[fleet.Page[fleet.Bundle]](ctx, c, at("bundles", name, "reinstate"))
}

// OpenBundle reads a bundle from whoever serves it. The token goes only to the
// fleet. The caller must check the content against the bundle's digest.
func (c *Client) OpenBundle(ctx context.Context, bundle fleet.Bundle) (io.ReadCloser, error) {
	if bundle.URL == "" {
		return c.open(ctx, request{method: http.MethodGet, path: at("bundles", bundle.SHA256, "content")})
	}
	made, err := http.NewRequestWithContext(ctx, http.MethodGet, bundle.URL, nil)
	if err != nil {
		return nil, err
	}
	// The fleet's own certificate authority does not vouch for a CDN.
	response, err := (&http.Client{CheckRedirect: httpclient.CheckRedirect}).Do(made)
	if err != nil {
		return nil, httpclient.Explain(made.URL, err)
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, reason.Failure.Because("%s answers %s", httpclient.Redact(made.URL), response.Status)
	}
	return response.Body, nil
}
