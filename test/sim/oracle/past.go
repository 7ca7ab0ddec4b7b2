package oracle

// past is what the oracle knows of doubt that a ledger must keep.
type past struct {
	// unnamed is whether an operator has left a release out of a lost ledger's past.
	unnamed bool
	// beforeLoss are the deeds that had happened when the ledger was last lost.
	beforeLoss map[Deed]bool
	// ordered are the compensations that an operator has said are still to do.
	ordered map[Deed]bool
}

// Unnamed notes that an operator has left out a release that the slots show.
func (d *Device) Unnamed() { d.unnamed = true }

// checkRuledOut objects to the repeat of a deed that a new ledger should have doubted by itself.
func (d *Device) checkRuledOut(deed Deed) {
	d.Require(!d.unnamed || !d.beforeLoss[deed], ForgottenEffect, "%s happened before the ledger was lost, and again after", deed)
}

// Ordered notes an operator's word that a compensation is to run.
func (d *Device) Ordered(compensation Deed) { d.ordered[compensation] = true }

// Compensating checks that there is something to make up for, or that an operator has said so.
func (d *Device) Compensating(compensation, original Deed) {
	d.Require(d.done[original] || d.ordered[compensation], LostDoubt, "%s is sent, and %s has not happened", compensation, original)
}

// PassedCompensation checks a hook that has succeeded with a compensation in its plan.
func (d *Device) PassedCompensation(compensation, original Deed) {
	d.Require(d.done[compensation] || !d.done[original] || d.mayForget(original), LostDoubt, "%s was skipped, and %s has happened", compensation, original)
}
