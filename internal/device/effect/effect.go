// Package effect decides whether work that a hook asks for may be sent to its
// target. It holds the keys that make a retry recognisable, the ledger of what
// was sent, and the replay table. It does no I/O: its caller saves the record
// that a decision returns, and only then acts.
package effect

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/platform/clock"
	"pawl/internal/wire/digest"
)

// Class says what happens when an effect runs twice.
type Class string

// The classes of effect.
const (
	// Check changes nothing.
	Check Class = "check"
	// Repeat is safe to run any number of times.
	Repeat Class = "repeat"
	// Assign brings its target to a state that a query can see.
	Assign Class = "assign"
	// Append adds one more entry somewhere.
	Append Class = "append"
	// External cannot be undone.
	External Class = "external"
)

// Ledgered reports whether effects of this class have a record.
func (c Class) Ledgered() bool { return c == Assign || c.AtMostOnce() }

// AtMostOnce reports whether a second run would do harm.
func (c Class) AtMostOnce() bool { return c == Append || c == External }

// Contract is what a plan promises about an effect's target.
type Contract struct {
	// Keyed targets act once on a key, however often it is sent.
	Keyed bool `json:"keyed,omitzero"`
	// Queryable targets say whether an effect is done.
	Queryable bool `json:"queryable,omitzero"`
	// LifetimeMillis is how long the target remembers a key. Zero is for ever.
	LifetimeMillis int64 `json:"key_lifetime_ms,omitzero"`
	// SettleMillis is how long a request can take to land after its sender gave up.
	SettleMillis  int64 `json:"settle_ms,omitzero"`
	TimeoutMillis int64 `json:"timeout_ms,omitzero"`
	// Optional effects do not fail their hook.
	Optional bool `json:"optional,omitzero"`

	Unknown jsontext.Value `json:",embed"`
}

// RemembersForever reports whether the target alone prevents a repeat, even
// when the ledger is lost.
func (c Contract) RemembersForever() bool {
	remembers := c.Keyed || c.Queryable
	return remembers && c.LifetimeMillis == 0
}

// Timeout bounds one dispatch or query.
func (c Contract) Timeout() time.Duration { return millis(c.TimeoutMillis) }

// intersect keeps only what both contracts promise. A later bundle cannot vouch
// for a dispatch that an earlier one made.
func (c Contract) intersect(later Contract) Contract {
	later.Keyed = later.Keyed && c.Keyed
	later.SettleMillis = max(later.SettleMillis, c.SettleMillis)
	forgetsSooner := c.LifetimeMillis != 0 && c.LifetimeMillis < later.LifetimeMillis
	if later.LifetimeMillis == 0 || forgetsSooner {
		later.LifetimeMillis = c.LifetimeMillis
	}
	later.Unknown = c.Unknown
	return later
}

func millis(count int64) time.Duration { return time.Duration(count) * time.Millisecond }

// Probe is an HTTP query that holds no secret, and so can be kept in the ledger
// and asked without the bundle. Its files are absolute paths on the device.
type Probe struct {
	URL         string            `json:"url"`
	HeaderFiles map[string]string `json:"header_files,omitempty"`
	CAFile      string            `json:"ca_file,omitempty"`
	CertFile    string            `json:"cert_file,omitempty"`
	KeyFile     string            `json:"key_file,omitempty"`

	Unknown jsontext.Value `json:",embed"`
}

// Request is one effect as a plan asks for it now.
type Request struct {
	Identity
	Class       Class
	Fingerprint digest.SHA256
	Contract    Contract
	Values      Values
	// Release is the plan's, if it names one. It enters no key but through Scope.
	Release string
	// Bundle is the version of the bundle that asks, or that installed the running system.
	Bundle string
	// Compensates has no Name unless the effect is a compensation.
	Compensates Original
	// Recheck asks the target again about an effect that is done.
	Recheck bool
	// Target tells targets apart: what one of them says proves nothing about another.
	Target digest.SHA256
	Probe  *Probe
}

// Outcome is what a target said.
type Outcome string

// The outcomes of a dispatch or a query. The zero Outcome means "not asked".
const (
	// OutcomeDone comes with a receipt.
	OutcomeDone Outcome = "done"
	// OutcomeAbsent means that this dispatch certainly did nothing, or that the
	// query found nothing.
	OutcomeAbsent Outcome = "absent"
	// OutcomeConflict means that the target knows the key with other inputs.
	OutcomeConflict Outcome = "conflict"
	OutcomeUnknown  Outcome = "unknown"
)

// Answer is how a dispatch or a query ended.
type Answer struct {
	Outcome Outcome
	Receipt string
	// Detail is a phrase such as "exit code 3". It holds no secret.
	Detail string
	// Output is what a command printed, as reason.Output leaves it. The ledger does not keep it.
	Output string
	// Form is a service's status and media type, by which two speakers may differ.
	Form string
	// CatchAll is set if the query's URL says done of anything, in that Form.
	CatchAll bool
	// PartlyCached is set if a cache gave one of the two replies that say absent.
	PartlyCached bool
	// RetryAfter is the pause that the target asks for.
	RetryAfter time.Duration
}

// Moment is when, and for which attempt, something happens to a record.
type Moment struct {
	Now clock.Instant
	// Attempt is empty if Pawl did not dispatch the install.
	Attempt string
}
