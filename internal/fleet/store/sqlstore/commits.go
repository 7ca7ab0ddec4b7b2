package sqlstore

import "pawl/internal/fleet/store"

// changesKept is how many commits a replica may miss and still catch up by reading them.
const changesKept = 4096

func (t *tx) Head() (head store.Head, err error) {
	for scan := range t.rows("SELECT serial, stamp FROM commits ORDER BY serial DESC LIMIT 1") {
		scan(&head.Serial, &head.Stamp)
	}
	return head, t.err
}

func (t *tx) ChangesSince(since store.Head) (changes store.Changes, known bool, err error) {
	for scan := range t.rows("SELECT serial, stamp, world, CASE WHEN serial = ? THEN '[]' ELSE devices END FROM commits WHERE serial >= ? ORDER BY serial", since.Serial, since.Serial) {
		var (
			head store.Head
			one  store.Changes
		)
		scan(&head.Serial, &head.Stamp, &one.State, document{&one.Devices})
		if known {
			changes.State, changes.Devices = changes.State || one.State, append(changes.Devices, one.Devices...)
		} else if known = head == since; !known {
			break
		}
	}
	return changes, known, t.err
}

func (t *tx) Publish(head store.Head, changes store.Changes) error {
	t.insert("commits (serial, stamp, world, devices)", "", []any{head.Serial, head.Stamp, changes.State, t.encode(changes.Devices)})
	if head.Serial%(changesKept/16) == 0 {
		t.exec("DELETE FROM commits WHERE serial < ?", head.Serial-changesKept)
	}
	t.store.dialect.announce(t)
	return t.err
}
