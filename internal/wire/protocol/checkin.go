package protocol

import (
	"strconv"
	"time"

	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// The routes that devices use, below the fleet's public URL.
const (
	EnrolPath   = "/device/v1/enrol"
	CheckInPath = "/device/v1/check-in"
	// BundlePath is followed by a bundle's SHA-256.
	BundlePath = "/device/v1/bundles/"
)

// The limits of a check-in.
const (
	MaxBodyBytes = 1 << 20
	// MaxEntries bounds the log entries of one check-in. The rest follow in the next.
	MaxEntries = 128
	// MaxHeard bounds the deliveries that a device says it has handled.
	MaxHeard = 64
	// MaxAttention bounds the effects of one check-in. The rest follow as these are resolved.
	MaxAttention = 128
	// MaxWait is the longest that a server holds a long poll.
	MaxWait = 5 * time.Minute
	// MaxInterval is the longest pause that a device may announce.
	MaxInterval = 30 * 24 * time.Hour
	// MinNextPoll is the shortest pause that a server can ask for.
	MinNextPoll = time.Minute
)

// NextPollHeader may come with the answer to a check-in, even an empty one. It holds the seconds
// after which a device with a timed poll should check in again, if that is sooner than it would.
const NextPollHeader = "Pawl-Next-Poll"

// ParseNextPoll reads that header. What is no pause gives zero.
func ParseNextPoll(header string) time.Duration {
	seconds, err := strconv.ParseUint(header, 10, 32)
	if err != nil {
		return 0
	}
	return time.Duration(seconds) * time.Second
}

// Enrolment asks that the credential in the request's Authorization header
// stand for its device from now on. Repeating it changes nothing.
type Enrolment struct {
	// Token is empty where a client certificate vouches for the device.
	Token string `json:"token,omitempty"`
	// Proof lets a device that a restored server has forgotten say so.
	Proof Proof `json:"proof,omitzero"`
}

// CheckIn is a device's request. An idle device sends only State and Wait.
type CheckIn struct {
	// State stands for the content of the last Report. The server only compares it.
	State string `json:"state"`
	// Wait is how many seconds the server may hold a check-in without a Report.
	Wait   int     `json:"wait,omitzero"`
	Report *Report `json:"report,omitzero"`
}

// Report is all that a device has to say.
type Report struct {
	Status Status `json:"status"`
	Proof  Proof  `json:"proof,omitzero"`
	// Ledger is absent without a ledger, and from an agent that is too old for it.
	Ledger *LedgerDetail `json:"ledger,omitzero"`
	// Fields are the optional intent fields that the device understands.
	Fields []string          `json:"fields"`
	Labels map[string]string `json:"labels,omitempty"`
	// DoubtsByVersion means that it understands ledger, versions and only in a ledger statement.
	DoubtsByVersion bool `json:"doubts_by_version,omitzero"`
	// Holdable means that it obeys Reply.Hold, and Held that it has saved one.
	Holdable bool `json:"holdable,omitzero"`
	Held     bool `json:"held,omitzero"`
	// SendsOutput means that its log has the output of commands that failed.
	SendsOutput bool `json:"sends_output,omitzero"`
	// Agent is the version of the device's Pawl.
	Agent string `json:"agent,omitempty"`
	// Interval is the most seconds that pass between two check-ins.
	Interval int `json:"interval,omitzero"`
	// Heard lists the deliveries that the device has handled since its agent
	// started, whatever it made of them. The server does not send them again.
	Heard []DeliveryID `json:"heard,omitempty"`
	// Challenge repeats the one in the last reply, to show that this report was
	// made after it and is not a late copy of an old one.
	Challenge string `json:"challenge,omitempty"`
	Log       Log    `json:"log"`
}

// Proof is what the authority once said to a device, as it was signed.
type Proof struct {
	// Mark is the intent or reconcile statement behind the device's mark.
	Mark string `json:"mark,omitempty"`
	// Handover is the last one that the device followed.
	Handover string `json:"handover,omitempty"`
}

// Log is a stretch of a device's log.
type Log struct {
	ID string `json:"id"`
	// Head is the sequence of the log's newest entry.
	Head uint64 `json:"head"`
	// Entries are the oldest ones above After. Sequences can have gaps.
	After   uint64     `json:"after,omitzero"`
	Entries []LogEntry `json:"entries,omitempty"`
}

// Reply is the server's answer. An idle check-in with no news gets none.
type Reply struct {
	// Resend asks for a Report: the server does not have the one behind State.
	Resend bool `json:"resend,omitzero"`
	// Challenge asks for a new Report that repeats it. This one was not taken.
	Challenge string `json:"challenge,omitempty"`
	// Cursor answers a Report: the server has the log up to this sequence.
	Cursor uint64 `json:"cursor,omitzero"`
	// Foreign answers a Report: no handover leads from the device's domain to this fleet's, so it can give the device nothing.
	Foreign bool `json:"foreign,omitzero"`
	// LedgerBehind answers a Report: the ledger went back in time, and has yet to be told what it may have forgotten.
	LedgerBehind bool `json:"ledger_behind,omitzero"`
	// Hold is why the device must not go on with its work. A reply without it lifts
	// the last one, unless it is a Resend or a Challenge. It can only delay, so it is not signed.
	Hold *reason.Reason `json:"hold,omitzero"`
	// Deliveries are to be submitted in order.
	Deliveries []Delivery `json:"deliveries,omitempty"`
}

// DeliveryID names a delivery, so that a device can say that it has heard it.
type DeliveryID string

// Delivery is one signed statement.
type Delivery struct {
	ID        DeliveryID `json:"id"`
	Statement string     `json:"statement"`
	// Location is the URL of an intent's bundle. It may be relative to the fleet's URL.
	Location string `json:"location,omitempty"`
	// Notes are those of that bundle, if it has any.
	Notes *Notes `json:"notes,omitzero"`
}

// Problem is the part of an error response (RFC 9457) that a device reads.
type Problem struct {
	Code   string `json:"code"`
	Detail string `json:"detail"`
	Next   string `json:"next,omitempty"`
}

// Credential is a device's id with the secret that it made for itself.
type Credential struct {
	Device statement.DeviceID
	Secret string
}
