package fleet

import (
	"strings"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
)

// StatementFile names a delivery on a USB stick. The name comes from the
// content, so the exports of several devices can share a directory.
func StatementFile(delivery protocol.Delivery) string {
	return "pawl-" + digest.Of([]byte(delivery.Statement)).Short() + ".jws"
}

// ParseHandovers reads a file of signed handovers, one on each line.
func ParseHandovers(content string) SignedHandovers {
	return SignedHandovers{Statements: strings.Fields(strings.TrimPrefix(content, "\uFEFF"))}
}
