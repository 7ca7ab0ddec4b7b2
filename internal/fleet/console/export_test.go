package console

import (
	"maps"
	"slices"
)

// Routes lists each address for operators, with the actions of its forms.
func Routes() map[string][]string {
	routes := map[string][]string{}
	for _, p := range pages() {
		routes[p.pattern] = slices.Sorted(maps.Keys(p.actions))
	}
	for pattern := range files() {
		routes[pattern] = nil
	}
	return routes
}
