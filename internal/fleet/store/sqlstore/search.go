package sqlstore

import (
	"cmp"
	"slices"
	"strings"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/statement"
)

// conditions builds a WHERE clause. Only this package's own text goes into the SQL.
type conditions struct {
	clauses []string
	args    []any
}

func (c *conditions) add(clause string, args ...any) {
	c.clauses, c.args = append(c.clauses, clause), append(c.args, args...)
}

func (c *conditions) addIf(applies bool, clause string, args ...any) {
	if applies {
		c.add(clause, args...)
	}
}

func (c *conditions) sql() string { return "WHERE " + cmp.Or(strings.Join(c.clauses, " AND "), "TRUE") }

func (c *conditions) with(more ...any) []any { return slices.Concat(c.args, more) }

var likeEscapes = strings.NewReplacer(`\`, `\\`, "%", `\%`, "_", `\_`)

// contains asks for part of a column that holds lower-case text.
func (c *conditions) contains(column, part string) {
	if part != "" {
		c.add(column+` LIKE ? ESCAPE '\'`, "%"+likeEscapes.Replace(strings.ToLower(part))+"%")
	}
}

// meets asks of devices d what rollout.Selector.Matches asks of one.
func (t *tx) meets(c *conditions, selector rollout.Selector) {
	for _, term := range selector {
		if term.Order != "" { // The core knows how versions are ordered, and picks among those that devices run.
			versions := column[string](t, "SELECT name FROM counts WHERE kind IN ? AND n > 0", []store.CountKind{store.ByVersion, store.RetiredByVersion})
			term.Values = slices.DeleteFunc(versions, func(version string) bool { return !term.Admits(version) })
		}
		test, values, not := " IN ?", any(term.Values), ""
		if len(term.Values) == 1 {
			test, values = " = ?", term.Values[0]
		}
		if term.Not {
			not = "NOT "
		}
		if term.Reported() { // Its key is then the name of a column.
			c.add(not+"(d."+term.Key+test+")", values)
		} else {
			c.add(not+"EXISTS (SELECT 1 FROM labels l WHERE l.device = d.id AND l.key = ? AND l.value"+test+")", term.Key, values)
		}
	}
}

// matching names as d the devices that pass a filter, and gives the column by which they come in order of id.
func (t *tx) matching(filter store.DeviceFilter, after statement.DeviceID) (from, order string, where conditions) {
	from, order = "devices d", "d.id"
	// The index of a need or a label has its devices in order, so that a rare one needs no scan.
	lead := slices.IndexFunc(filter.Selector, func(term rollout.Term) bool { return !term.Reported() && !term.Not && len(term.Values) == 1 })
	if filter.Need != "" {
		from, order = "device_needs lead CROSS JOIN devices d", "lead.device"
		where.add("lead.need = ? AND d.id = lead.device", filter.Need)
		filter.Need = ""
	} else if lead >= 0 && !filter.Attention && !filter.Ahead {
		from, order = "labels lead CROSS JOIN devices d", "lead.device"
		where.add("lead.key = ? AND lead.value = ? AND d.id = lead.device", filter.Selector[lead].Key, filter.Selector[lead].Values[0])
		filter.Selector = slices.Delete(slices.Clone(filter.Selector), lead, lead+1)
	}
	t.passes(&where, filter, after)
	t.nameFewSeen(&where, filter)
	return from, order, where
}

// fewDevices is how many a query names by id. More are left to a scan, which soon has a page.
const fewDevices = 500

// nameFewSeen spares a list in order of id the scan for a rare time of last contact.
func (t *tx) nameFewSeen(where *conditions, filter store.DeviceFilter) {
	var seen conditions
	if seen.seen(filter); len(seen.clauses) == 0 {
		return
	}
	ids := column[statement.DeviceID](t, "SELECT d.id FROM devices d "+seen.sql()+" ORDER BY d.seen_at LIMIT ?", seen.with(fewDevices)...)
	where.addIf(len(ids) < fewDevices, "d.id IN ?", ids)
}

func (c *conditions) seen(filter store.DeviceFilter) {
	c.addIf(!filter.SeenBefore.IsZero(), "d.seen_at < ?", filter.SeenBefore)
	c.addIf(!filter.SeenSince.IsZero(), "d.seen_at >= ?", filter.SeenSince)
}

// passes asks a whole filter of devices d. after only spares a search the ids before it.
func (t *tx) passes(where *conditions, filter store.DeviceFilter, after statement.DeviceID) {
	if filter.Search != "" {
		t.searchIDs(where, filter.Search, after)
	}
	t.meets(where, filter.Selector)
	where.addIf(filter.HidesRetired(), "d.condition <> ?", rollout.ConditionRetired)
	where.addIf(filter.Condition != "", "d.condition = ?", filter.Condition)
	where.addIf(filter.Attention, "d.attention = 1")
	where.addIf(filter.Ahead, "d.ahead = 1")
	where.addIf(filter.Epochs != nil, "d.epoch IN ?", filter.Epochs)
	where.addIf(filter.Need != "", "EXISTS (SELECT 1 FROM device_needs n WHERE n.need = ? AND n.device = d.id)", filter.Need)
	where.seen(filter)
}

func (t *tx) FindDevices(filter store.DeviceFilter, after statement.DeviceID, limit int) ([]statement.DeviceID, error) {
	from, order, where := t.matching(filter, after)
	where.add(order+" > ?", after)
	ids := column[statement.DeviceID](t, "SELECT d.id FROM "+from+" "+where.sql()+" ORDER BY "+order+" LIMIT ?", where.with(limit)...)
	return ids, t.err
}

func (t *tx) CountMatching(filter store.DeviceFilter, limit int) (int, error) {
	from, _, where := t.matching(filter, "")
	return int(t.number("SELECT COUNT(*) FROM (SELECT 1 FROM "+from+" "+where.sql()+" LIMIT ?) matches", where.with(limit)...)), t.err
}

func (t *tx) DevicesBySeen(filter store.DeviceFilter, newestFirst bool, after *store.Contact, limit int) (contacts []store.Contact, err error) {
	var where conditions
	t.passes(&where, filter, "")
	beyond, order := ">", "d.seen_at, d.id"
	if newestFirst {
		beyond, order = "<", "d.seen_at DESC, d.id DESC"
	}
	if after != nil {
		where.add("(d.seen_at, d.id) "+beyond+" (?, ?)", after.At, after.Device)
	}
	for scan := range t.rows("SELECT d.seen_at, d.id FROM devices d "+where.sql()+" ORDER BY "+order+" LIMIT ?", where.with(limit)...) {
		var contact store.Contact
		if scan(instant{&contact.At}, &contact.Device) {
			contacts = append(contacts, contact)
		}
	}
	return contacts, t.err
}

// searchIDs names the devices whose ids have a rare part. A common one is left
// to a scan from its first match, which soon has a page.
func (t *tx) searchIDs(where *conditions, part string, after statement.DeviceID) {
	if ids := t.idIndex().containing(store.Storable(part), after, fewDevices); len(ids) < fewDevices {
		where.add("d.id IN ?", ids)
	} else {
		where.add("d.id >= ?", ids[0])
		where.contains("d.folded_id", part)
	}
}

func (t *tx) Candidates(selector rollout.Selector) (candidates []rollout.Candidate, err error) {
	var where conditions
	where.add("d.condition NOT IN ('revoked', 'retired')")
	t.meets(&where, selector)
	for scan := range t.rows("SELECT d.id, d.version, d.compatible, d.seen_at, d.condition = 'unseen' FROM devices d "+where.sql()+" ORDER BY d.id", where.with()...) {
		var c rollout.Candidate
		if scan(&c.ID, &c.Version, &c.Compatible, instant{&c.SeenAt}, &c.Unseen) {
			candidates = append(candidates, c)
		}
	}
	return candidates, t.err
}
