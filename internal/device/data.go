package device

import (
	"context"

	"pawl/internal/wire/protocol"
)

// dataUse is nil if the count cannot be read, which must keep nothing else from being reported.
func (d *Device) dataUse(ctx context.Context) *protocol.DataUse {
	record, err := d.Store.ReadUsage(ctx)
	now, clockErr := d.Clock.Now()
	if err != nil || clockErr != nil {
		return nil
	}
	return record.Describe(d.DataLimits, now)
}
