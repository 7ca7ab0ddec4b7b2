package fleet

import (
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
)

// Statements are what a device would be told now, for another carrier such as a USB stick.
type Statements struct {
	Deliveries []protocol.Delivery `json:"deliveries"`
}

// StatementFile names a delivery on a USB stick. The name comes from the
// content, so the exports of several devices can share a directory.
func StatementFile(delivery protocol.Delivery) string {
	return "pawl-" + digest.Of([]byte(delivery.Statement)).Short() + ".jws"
}
