// Package ledgertest gives a device the ledger of many years.
package ledgertest

import (
	"bytes"
	"fmt"
	"testing"

	"pawl/internal/device/effect"
	"pawl/internal/platform/durable"
	"pawl/test/rig/rigtest"
)

// Age fills the ledger in dir up to a number of records, as the first release would
// have: each is a whole copy of the effect's first record, for release "old-N".
func Age(t testing.TB, dir, name string, records int) {
	t.Helper()
	rigtest.Must(t, durable.New(durable.OS{}, dir, dir, "ledger").With(t.Context(), func(tx *durable.Tx) error {
		payload, err := tx.Read()
		rigtest.Must(t, err)
		ledger, err := effect.DecodeLedger(payload)
		rigtest.Must(t, err)
		named, err := ledger.Named(name)
		rigtest.Must(t, err)
		record, aged := named[0], bytes.Clone(payload)
		for n := ledger.Len(); n < records; n++ {
			record.Scope = effect.Scope{Per: effect.PerRelease, Name: fmt.Sprint("old-", n)}
			record.Key = effect.Identity{Name: name, Version: record.Version, Device: ledger.Header().Device, Scope: record.Scope}.Key()
			// A Put into the large ledger would copy all of it each time.
			alone := effect.NewLedger("id", "device")
			rigtest.Must(t, alone.Put(record))
			_, line, _ := bytes.Cut(alone.Encode(), []byte("\n"))
			aged = append(aged, line...)
		}
		return tx.Commit(aged, 0)
	}))
}
