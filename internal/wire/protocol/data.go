package protocol

// DataUse is the bytes of bundles that a device has downloaded or streamed, also in vain.
// Check-ins, the overhead of HTTP, TLS and IP, and copies from a stick are not counted.
type DataUse struct {
	// UsedBytes came within the last PeriodSeconds, which are the budget's, or else 30 days.
	UsedBytes     int64 `json:"used_bytes"`
	PeriodSeconds int64 `json:"period_seconds"`
	TotalBytes    int64 `json:"total_bytes"`
	// BudgetBytes is the most that it uses in a period. It is absent if there is no limit.
	BudgetBytes *int64 `json:"budget_bytes,omitzero"`
	// StreamOnly means that it never downloads a whole bundle.
	StreamOnly bool `json:"stream_only,omitzero"`
}

// IsLimited reports whether the device has a limit that an operator could waive. Nil has none.
func (d *DataUse) IsLimited() bool { return d != nil && (d.BudgetBytes != nil || d.StreamOnly) }

// IsValid reports whether no number is negative. Nil is valid.
func (d *DataUse) IsValid() bool {
	if d == nil {
		return true
	}
	return min(d.UsedBytes, d.PeriodSeconds, d.TotalBytes) >= 0 && (d.BudgetBytes == nil || *d.BudgetBytes >= 0)
}
