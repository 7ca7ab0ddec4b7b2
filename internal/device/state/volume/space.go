package volume

import (
	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"pawl/internal/wire/reason"
)

// ledgerHeadroomBytes is room for both copies of a thousand more records.
const ledgerHeadroomBytes = 2 << 20

// CheckLedgerSpace warns, long before a dispatch is refused, of the only bound
// that a ledger has: the space in its directories. An empty name is left out.
func CheckLedgerSpace(dirs ...string) *reason.Reason {
	for _, dir := range dirs {
		var filesystem unix.Statfs_t
		if unix.Statfs(dir, &filesystem) != nil {
			continue
		}
		if free := filesystem.Bavail * uint64(filesystem.Frsize); free < ledgerHeadroomBytes {
			return reason.LedgerSpaceLow.Because("only %s is free in %s, which is room for fewer than 1,000 more effects", humanize.IBytes(free), dir)
		}
	}
	return nil
}
