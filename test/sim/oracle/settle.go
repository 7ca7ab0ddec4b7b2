package oracle

import "time"

// EarlyRepeat objects to a dispatch while an earlier one could still land, whether or not it then does.
const EarlyRepeat Checker = "early-repeat"

// SenderGone notes that a command for a deed has ended, and until when what it handed over can land.
func (d *Device) SenderGone(deed Deed, landsBy time.Duration) { d.landsBy[deed] = landsBy }

// Inspected notes that an operator has made sure that nothing is on its way, which ends the wait.
func (d *Device) Inspected(deed Deed) { delete(d.landsBy, deed) }

// SenderStarts checks that the last command's settle time is over. A ledger that was lost knows of no command.
func (d *Device) SenderStarts(deed Deed, now time.Duration) {
	left := d.landsBy[deed] - now
	// Pawl's clock counts whole milliseconds.
	d.Require(left <= time.Millisecond || d.ledgerLost, EarlyRepeat, "%s is sent again %v before its settle time is over", deed, left)
}
