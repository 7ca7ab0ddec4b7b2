package effect

// DoubtsPast reports whether the record is in doubt only because the ledger's past is
// unknown: no dispatch that this ledger knows of lacks an outcome. Every dispatch
// names its target, and so does a recheck that contradicts a receipt.
func (r Record) DoubtsPast() bool {
	return r.State == Unresolved && r.Doubt != nil && r.Doubt.Target == "" && !r.Doubt.Contradicted
}
