package store

import (
	"slices"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/statement"
)

// AmongTx answers for some devices what the stored sums and lists say of all. Its cost grows with those devices.
type AmongTx interface {
	// CountsAmong is Counts for conditions, versions, questions and needs. It has none of another kind.
	CountsAmong(CountKind, rollout.Selector) ([]Count[string], error)
	QueueAmong(among rollout.Selector, question rollout.Question, after QueueCursor, limit int) ([]QueueItem, error)
	FirstAmong(rollout.Selector, rollout.NeedID) (device statement.DeviceID, text string, err error)
}

// Within returns a transaction to read from, in which only the devices of a scope exist.
// Tallies and the other sums of a campaign stay whole, so its caller shows only the scope's own campaigns.
func Within(tx Tx, scope rollout.Selector) Tx {
	if _, already := tx.(scopedTx); already || len(scope) == 0 {
		return tx
	}
	return scopedTx{tx, scope}
}

type scopedTx struct {
	Tx
	scope rollout.Selector
}

// and puts the scope last, since a query is led by its first term that has an index.
func (t scopedTx) and(selector rollout.Selector) rollout.Selector {
	return slices.Concat(selector, t.scope)
}

func (t scopedTx) filter(filter DeviceFilter) DeviceFilter {
	filter.Selector = t.and(filter.Selector)
	return filter
}

func (t scopedTx) has(id statement.DeviceID) (bool, error) {
	rows, err := t.Devices(id)
	return len(rows) > 0, err
}

func (t scopedTx) Devices(ids ...statement.DeviceID) (own []DeviceRow, err error) {
	rows, err := t.Tx.Devices(ids...)
	for _, row := range rows {
		device, err := row.Decode()
		if err != nil {
			return nil, err
		}
		if t.scope.Matches(device) {
			own = append(own, row)
		}
	}
	return own, err
}

func (t scopedTx) FindDevices(filter DeviceFilter, after statement.DeviceID, limit int) ([]statement.DeviceID, error) {
	return t.Tx.FindDevices(t.filter(filter), after, limit)
}

func (t scopedTx) DevicesBySeen(filter DeviceFilter, newestFirst bool, after *Contact, limit int) ([]Contact, error) {
	return t.Tx.DevicesBySeen(t.filter(filter), newestFirst, after, limit)
}

func (t scopedTx) CountMatching(filter DeviceFilter, limit int) (int, error) {
	return t.Tx.CountMatching(t.filter(filter), limit)
}

func (t scopedTx) Candidates(selector rollout.Selector) ([]rollout.Candidate, error) {
	return t.Tx.Candidates(t.and(selector))
}

func (t scopedTx) Counts(kind CountKind) ([]Count[string], error) {
	if kind.isOfCampaigns() {
		return t.Tx.Counts(kind)
	}
	return t.CountsAmong(kind, t.scope)
}

func (t scopedTx) Members(filter MemberFilter, after statement.DeviceID, limit int) ([]rollout.Member, error) {
	filter.Among = t.and(filter.Among)
	return t.Tx.Members(filter, after, limit)
}

func (t scopedTx) History(filter HistoryFilter, below *HistoryCursor, limit int) ([]rollout.HistoryRow, error) {
	filter.Selector = t.and(filter.Selector)
	return t.Tx.History(filter, below, limit)
}

func (t scopedTx) Audit(filter AuditFilter, below int64, limit int) ([]Numbered[AuditEntry], error) {
	filter.Among = t.and(filter.Among)
	return t.Tx.Audit(filter, below, limit)
}

func (t scopedTx) Timeline(id statement.DeviceID, below int64, limit int) ([]Numbered[Event], error) {
	if own, err := t.has(id); !own {
		return nil, err
	}
	return t.Tx.Timeline(id, below, limit)
}

func (t scopedTx) Queue(question rollout.Question, after QueueCursor, limit int) ([]QueueItem, error) {
	return t.QueueAmong(t.scope, question, after, limit)
}

func (t scopedTx) QueueOf(id statement.DeviceID) ([]QueueItem, error) {
	if own, err := t.has(id); !own {
		return nil, err
	}
	return t.Tx.QueueOf(id)
}

func (t scopedTx) FirstWith(need rollout.NeedID) (statement.DeviceID, string, error) {
	return t.FirstAmong(t.scope, need)
}
