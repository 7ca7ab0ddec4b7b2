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
