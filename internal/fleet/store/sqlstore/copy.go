package sqlstore

import (
	"context"
	"strings"

	"pawl/internal/fleet/store"
)

// copied lists every table that a backup holds, with its columns. Sessions and
// the log of changes are not worth keeping, and bundles are copied as files.
var copied = map[string]string{
	"authority":   "id, doc",
	"campaigns":   "id, doc",
	"bundles":     "sha256, doc",
	"issued":      "digest",
	"devices":     "id, folded_id, oldest, seen_at, due_at, version, compatible, condition, attention, ahead",
	"dossiers":    "device, last_event, doc",
	"labels":      "device, key, value",
	"events":      "device, number, doc",
	"questions":   "device, question, key, since, doc",
	"members":     "device, campaign, wave, progress, cancelled, from_version",
	"assignments": "device, campaign, number, epoch, generation, tombstone, bundle, payload, version, made_at, outcome, attempt",
	"sweeps":      "campaign, doc",
	"tallies":     "campaign, wave, progress, n",
	"counts":      "kind, name, n",
	"tokens":      "name, hash, doc",
	"audit":       "number, folded, doc",
}

// ReplaceWith makes this database a copy of one consistent view of another, which may be of the other
// kind, and calls then before the commit. Replicas that run on this one forget all that they knew.
func (s *Store) ReplaceWith(ctx context.Context, from *Store, then func(store.Tx) error) error {
	return from.read(ctx, func(source *tx) error {
		return s.write(ctx, func(t *tx) error {
			if err := t.replaceWith(source); err != nil {
				return err
			}
			return then(t)
		})
	})
}

func (t *tx) replaceWith(source *tx) error {
	const rowsAtOnce = 2000
	t.exec("DELETE FROM sessions")
	t.exec("DELETE FROM commits")
	for table, columns := range copied {
		t.exec("DELETE FROM " + table)
		into := table + " (" + columns + ")"
		var rows [][]any
		for scan := range source.rows("SELECT " + columns + " FROM " + table) {
			row := make([]any, strings.Count(columns, ",")+1)
			pointers := make([]any, len(row))
			for i := range row {
				pointers[i] = &row[i]
			}
			if !scan(pointers...) {
				break
			}
			if rows = append(rows, row); len(rows) == rowsAtOnce {
				t.insert(into, "", rows...)
				rows = nil
			}
		}
		t.insert(into, "", rows...)
	}
	if source.err != nil {
		return source.err
	}
	return t.Publish(store.Head{}.Next(), store.Changes{State: true})
}
