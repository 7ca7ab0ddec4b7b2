package slot

// Written reports whether RAUC has a record of any write to the slot, whole or not.
// A slot that was flashed in a factory has none.
func (s Slot) Written() bool { return s.Installs > 0 || s.Status != "" }
