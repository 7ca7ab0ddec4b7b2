package memstore

import (
	"slices"

	"pawl/internal/fleet/store"
)

type commit struct {
	store.Head
	store.Changes
}

func (t *tx) Head() (store.Head, error) {
	return query(t, func() (head store.Head, _ error) {
		if n := len(t.commits); n > 0 {
			head = t.commits[n-1].Head
		}
		return head, nil
	})
}

func (t *tx) ChangesSince(since store.Head) (changes store.Changes, known bool, err error) {
	known, err = query(t, func() (bool, error) {
		i := slices.IndexFunc(t.commits, func(c commit) bool { return c.Head == since })
		if i < 0 {
			return false, nil
		}
		for _, later := range t.commits[i+1:] {
			changes.State, changes.Devices = changes.State || later.State, append(changes.Devices, later.Devices...)
		}
		return true, nil
	})
	return changes, known, err
}

func (t *tx) Publish(head store.Head, changes store.Changes) error {
	return t.exec(func() error {
		changes.Devices = slices.Clone(changes.Devices)
		t.commits = append(t.commits, commit{head, changes})
		return nil
	})
}
