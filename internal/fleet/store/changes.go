package store

import (
	"crypto/rand"

	"pawl/internal/wire/statement"
)

// changesKept is how many commits a replica may miss and still catch up by reading them.
const changesKept = 4096

// Head names a commit. The stamp is random, so a database that went back in time
// and came to the same serial again has another head.
type Head struct {
	Serial int64
	Stamp  string
}

// Changes is what one or more commits touched.
type Changes struct {
	// State is whether the authority, a campaign or a bundle changed.
	State   bool
	Devices []statement.DeviceID
}

// Head is the last commit, or zero in an empty database.
func (t *Tx) Head() (head Head) {
	for scan := range t.rows("SELECT serial, stamp FROM changes ORDER BY serial DESC LIMIT 1") {
		scan(&head.Serial, &head.Stamp)
	}
	return head
}

// ChangesSince adds up the commits after one. It reports false if that one is not
// among those kept, and anything may have changed.
func (t *Tx) ChangesSince(since Head) (changes Changes, known bool) {
	for scan := range t.rows("SELECT serial, stamp, world, CASE WHEN serial = ? THEN '[]' ELSE devices END FROM changes WHERE serial >= ? ORDER BY serial", since.Serial, since.Serial) {
		var (
			head Head
			one  Changes
		)
		scan(&head.Serial, &head.Stamp, &one.State, document{&one.Devices})
		if known {
			changes.State, changes.Devices = changes.State || one.State, append(changes.Devices, one.Devices...)
		} else if known = head == since; !known {
			break
		}
	}
	return changes, known
}

// Publish tells all replicas what this transaction changed, and returns the new head.
func (t *Tx) Publish(after Head, changes Changes) Head {
	head := Head{Serial: after.Serial + 1, Stamp: rand.Text()}
	t.insert("changes (serial, stamp, world, devices)", "", []any{head.Serial, head.Stamp, changes.State, t.encode(changes.Devices)})
	if head.Serial%(changesKept/16) == 0 {
		t.exec("DELETE FROM changes WHERE serial < ?", head.Serial-changesKept)
	}
	t.store.dialect.announce(t)
	return head
}
