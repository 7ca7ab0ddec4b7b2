package rollout

import "cmp"

// Title names a bundle for people, by the most telling thing that is known of it.
func (b Bundle) Title() string { return cmp.Or(b.Version, b.Name, b.SHA256.Short()) }
