package fleet

import "pawl/internal/wire/statement"

// MaxImportSample bounds each list in the result of an import. Its counts are of all rows.
const MaxImportSample = 100

// Imported is the result of importing or adopting a device list.
type Imported struct {
	Added     int `json:"added"`
	Updated   int `json:"updated"`
	Unchanged int `json:"unchanged"`
	// Labels are the keys of the labels or attributes that the header named.
	Labels  []string   `json:"labels"`
	Skipped Skipped    `json:"skipped"`
	Kept    KeptLabels `json:"kept"`
	// WithoutToken counts the devices of an adoption that have no target token after it.
	WithoutToken int `json:"without_token,omitzero"`

	// DryRun means that nothing was changed. Only then are the first devices to add and to update listed.
	DryRun    bool           `json:"dry_run,omitzero"`
	Additions []ListedDevice `json:"additions,omitempty"`
	Updates   []ListedDevice `json:"updates,omitempty"`
}

// Skipped are the rows of a list that are neither empty, its header nor a device.
type Skipped struct {
	Count int          `json:"count"`
	Rows  []SkippedRow `json:"rows,omitempty"`
}

// SkippedRow is one of them, with the start of its text.
type SkippedRow struct {
	Line int    `json:"line"`
	Text string `json:"text"`
	Why  string `json:"why"`
}

// KeptLabels are the labels that empty cells left as they were.
type KeptLabels struct {
	Count  int         `json:"count"`
	Labels []KeptLabel `json:"labels,omitempty"`
	// Next says how to remove one.
	Next string `json:"next,omitempty"`
}

// KeptLabel is one of them.
type KeptLabel struct {
	Line   int                `json:"line"`
	Device statement.DeviceID `json:"device"`
	Key    string             `json:"key"`
	Value  string             `json:"value"`
}

// ListedDevice is what one row of a list does to its device.
type ListedDevice struct {
	Line    int                `json:"line"`
	ID      statement.DeviceID `json:"id"`
	Changes []ListedChange     `json:"changes"`
}

// ListedChange sets a label, an attribute, or the key "compatible" or "token". A token is never shown.
type ListedChange struct {
	Key string `json:"key"`
	Old string `json:"old,omitempty"`
	New string `json:"new"`
	// Reported means that the old value is the device's own word, which the list's will override.
	Reported bool `json:"reported,omitzero"`
}
