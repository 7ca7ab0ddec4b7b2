package campaign

import "slices"

// Redo is an effect that an operator has ordered to be done again, and that has not been.
type Redo struct{ Key, Name string }

// NoteRedos keeps the record in step with the ledger's owed redos. A new one
// reopens the confirmed stage that has its effect, once, under that stage's usual gate.
// stage is called only then.
func (r *Record) NoteRedos(f Facts, stage func() StagePlan) {
	if f.Slots == nil {
		return // The ledger was not read.
	}
	var keys []string
	confirmed := r.confirmedSlot(r.Observed.Boot.Slot)
	for _, redo := range f.Redos {
		isNew := !slices.Contains(r.OwedRedos, redo.Key)
		if isNew && confirmed != nil && slices.Contains(stage().Effects, redo.Name) {
			confirmed.ConfirmedStageDone = false
		}
		keys = append(keys, redo.Key)
	}
	r.OwedRedos = keys
}
