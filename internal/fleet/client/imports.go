package client

import (
	"context"
	"io"
	"net/http"
	"net/url"

	"pawl/internal/fleet"
)

// ImportDevices adds and labels the devices of a CSV file.
func (c *Client) ImportDevices(ctx context.Context, csv io.Reader) (fleet.Imported, error) {
	return call[fleet.Imported](ctx, c, request{method: http.MethodPost, path: "device-imports", contentType: "text/csv", body: csv})
}

// PreviewImport says what ImportDevices would do, and changes nothing.
func (c *Client) PreviewImport(ctx context.Context, csv io.Reader) (fleet.Imported, error) {
	return call[fleet.Imported](ctx, c, request{method: http.MethodPost, path: "device-imports", query: url.Values{"dry_run": {"true"}}, contentType: "text/csv", body: csv})
}

// AdoptDevices takes over the devices of a CSV file from hawkBit.
func (c *Client) AdoptDevices(ctx context.Context, csv io.Reader) (fleet.Imported, error) {
	return call[fleet.Imported](ctx, c, request{method: http.MethodPost, path: "device-adoptions", contentType: "text/csv", body: csv})
}

// PreviewAdoption says what AdoptDevices would do, and changes nothing.
func (c *Client) PreviewAdoption(ctx context.Context, csv io.Reader) (fleet.Imported, error) {
	return call[fleet.Imported](ctx, c, request{method: http.MethodPost, path: "device-adoptions", query: url.Values{"dry_run": {"true"}}, contentType: "text/csv", body: csv})
}
