package client

import (
	"bytes"
	"context"
	"net/http"

	"pawl/internal/fleet"
)

// Export reads what a page of a selector's devices would be told now.
func (c *Client) Export(ctx context.Context, asked fleet.ExportRequest) (fleet.Page[fleet.Export], error) {
	return post[fleet.Page[fleet.Export]](ctx, c, "device-exports", asked)
}

// Stamp reads the stamp for a stick.
func (c *Client) Stamp(ctx context.Context) (fleet.Stamp, error) {
	return get[fleet.Stamp](ctx, c, "export-stamp", nil)
}

// TakeReport hands in a device's report file.
func (c *Client) TakeReport(ctx context.Context, file []byte) (fleet.Receipt, error) {
	return call[fleet.Receipt](ctx, c, request{method: http.MethodPost, path: "device-reports", contentType: "application/octet-stream", body: bytes.NewReader(file)})
}
