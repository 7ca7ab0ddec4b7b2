package sqlstore

import (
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

func (c *conditions) sql() string { return "WHERE " + strings.Join(c.clauses, " AND ") }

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
			versions := column[string](t, "SELECT name FROM counts WHERE kind = ? AND n > 0", store.ByVersion)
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

func (t *tx) FindDevices(filter store.DeviceFilter, after statement.DeviceID, limit int) ([]statement.DeviceID, error) {
	var where conditions
	from, order := "devices d", "d.id"
	// A label's index has its devices in order, so that a rare one needs no scan.
	lead := slices.IndexFunc(filter.Selector, func(term rollout.Term) bool { return !term.Reported() && !term.Not && len(term.Values) == 1 })
	if lead >= 0 && !filter.Attention && !filter.Ahead {
		from, order = "labels lead CROSS JOIN devices d", "lead.device"
		where.add("lead.key = ? AND lead.value = ? AND d.id = lead.device", filter.Selector[lead].Key, filter.Selector[lead].Values[0])
		filter.Selector = slices.Delete(slices.Clone(filter.Selector), lead, lead+1)
	}
	where.add(order+" > ?", after)
	if filter.Search != "" {
		t.searchIDs(&where, filter.Search, after)
	}
	t.meets(&where, filter.Selector)
	if filter.Condition != "" {
		where.add("d.condition = ?", filter.Condition)
	}
	if filter.Attention {
		where.add("d.attention = 1")
	}
	if filter.Ahead {
		where.add("d.ahead = 1")
	}
	ids := column[statement.DeviceID](t, "SELECT d.id FROM "+from+" "+where.sql()+" ORDER BY "+order+" LIMIT ?", where.with(limit)...)
	return ids, t.err
}

// searchIDs names the devices whose ids have a rare part. A common one is left
// to a scan from its first match, which soon has a page.
func (t *tx) searchIDs(where *conditions, part string, after statement.DeviceID) {
	const common = 500
	if ids := t.idIndex().containing(store.Storable(part), after, common); len(ids) < common {
		where.add("d.id IN ?", ids)
	} else {
		where.add("d.id >= ?", ids[0])
		where.contains("d.folded_id", part)
	}
}

func (t *tx) Candidates(selector rollout.Selector) (candidates []rollout.Candidate, err error) {
	var where conditions
	where.add("d.condition <> 'revoked'")
	t.meets(&where, selector)
	for scan := range t.rows("SELECT d.id, d.version, d.compatible, d.seen_at, d.condition = 'unseen' FROM devices d "+where.sql()+" ORDER BY d.id", where.with()...) {
		var c rollout.Candidate
		if scan(&c.ID, &c.Version, &c.Compatible, instant{&c.SeenAt}, &c.Unseen) {
			candidates = append(candidates, c)
		}
	}
	return candidates, t.err
}
