package client

import (
	"context"
	"io"
	"net/http"

	"pawl/internal/fleet"
)

// ImportDevices adds and labels the devices of a CSV file.
func (c *Client) ImportDevices(ctx context.Context, csv io.Reader) (fleet.Imported, error) {
	return call[fleet.Imported](ctx, c, request{method: http.MethodPost, path: "device-imports", contentType: "text/csv", body: csv})
}
