package sqlstore

import (
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/statement"
)

// isAmong asks that the device in a column meet a selector.
func (t *tx) isAmong(column string, selector rollout.Selector) (clause string, args []any) {
	var device conditions
	device.add("d.id = " + column)
	t.meets(&device, selector)
	return "EXISTS (SELECT 1 FROM devices d " + device.sql() + ")", device.args
}

func (t *tx) CountsAmong(kind store.CountKind, among rollout.Selector) (counts []store.Count[string], err error) {
	filter := store.DeviceFilter{Selector: among}
	var name, join string
	switch kind {
	case store.ByCondition:
		name = "d.condition"
	case store.ByVersion:
		name = "d.version"
	case store.RetiredByVersion:
		name, filter.Condition = "d.version", rollout.ConditionRetired
	case store.ByQuestion:
		name, join, filter.WithRetired = "o.question", " CROSS JOIN questions o", true
	case store.ByNeed:
		return t.needsAmong(among)
	default:
		return nil, t.err
	}
	from, _, where := t.matching(filter, "")
	where.addIf(join != "", "o.device = d.id")
	return t.grouped(name, from+join, where)
}

// needsAmong starts from the needs, which are few, and have no index by device.
func (t *tx) needsAmong(among rollout.Selector) ([]store.Count[string], error) {
	var where conditions
	clause, args := t.isAmong("o.device", among)
	where.add(clause, args...)
	return t.grouped("o.need", "device_needs o", where)
}

func (t *tx) grouped(name, from string, where conditions) (counts []store.Count[string], err error) {
	for scan := range t.rows("SELECT "+name+", COUNT(*) FROM "+from+" "+where.sql()+" GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ?", where.with(store.MaxCounts)...) {
		var count store.Count[string]
		scan(&count.Name, &count.Devices)
		counts = append(counts, count)
	}
	return counts, t.err
}

func (t *tx) QueueAmong(among rollout.Selector, question rollout.Question, after store.QueueCursor, limit int) ([]store.QueueItem, error) {
	clause, args := t.isAmong("questions.device", among)
	if question == "" {
		return t.queue(clause+" AND (device, question, key) > (?, ?, ?) ORDER BY device, question, key LIMIT ?", append(args, after.Device, after.Question, after.Key, limit)...)
	}
	return t.queue(clause+" AND question = ? AND (device, key) > (?, ?) ORDER BY device, key LIMIT ?", append(args, question, after.Device, after.Key, limit)...)
}

func (t *tx) FirstAmong(among rollout.Selector, need rollout.NeedID) (device statement.DeviceID, text string, err error) {
	clause, args := t.isAmong("o.device", among)
	for scan := range t.rows("SELECT device, text FROM device_needs o WHERE "+clause+" AND need = ? ORDER BY device LIMIT 1", append(args, need)...) {
		scan(&device, &text)
	}
	return device, text, t.err
}
