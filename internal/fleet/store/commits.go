package store

import (
	"crypto/rand"

	"pawl/internal/wire/statement"
)

// CommitTx is the log of commits, by which replicas learn what changed.
type CommitTx interface {
	// Head is the last commit, or zero in an empty database.
	Head() (Head, error)
	// ChangesSince adds up the commits after one. It reports false if that one
	// is not among those kept, and anything may have changed.
	ChangesSince(since Head) (changes Changes, known bool, err error)
	// Publish tells all replicas what this transaction changed.
	Publish(head Head, changes Changes) error
}

// Head names a commit. The stamp is random, so a database that went back in time
// and came to the same serial again has another head.
type Head struct {
	Serial int64
	Stamp  string
}

// Next is a head for the commit after this one.
func (h Head) Next() Head { return Head{Serial: h.Serial + 1, Stamp: rand.Text()} }

// Changes is what one or more commits touched.
type Changes struct {
	// State is whether the authority, a campaign or a bundle changed.
	State   bool
	Devices []statement.DeviceID
}
