package console

import (
	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
)

// maxCells is the most devices for which a bar shows one cell each.
const maxCells = 60

// segment is one rectangle of a bar. Bars are SVG because the content policy
// forbids the style attribute that would size an HTML element.
type segment struct {
	Tone     tone
	X, Width string
}

// bar lays a tally out from left to right: results first, then work under way.
func bar(tally fleet.Tally) (segments []segment) {
	const dropped tone = "dropped"
	placed := 0
	for _, part := range []struct {
		tone    tone
		devices int
	}{{good, tally.Succeeded}, {bad, tally.Failed}, {busy, tally.Underway}, {dropped, tally.Dropped}, {quiet, tally.Pending}} {
		width := part.devices
		if tally.Devices <= maxCells {
			width = 1
		}
		for end := placed + part.devices; placed < end; placed += width {
			segments = append(segments, segment{part.tone, share(placed, tally.Devices), share(width, tally.Devices)})
		}
	}
	return segments
}

// step is how many devices have come equally far.
type step struct {
	Progress rollout.Progress
	Devices  int
}

// steps lists a tally's steps that have devices, in the order that a device takes them.
func steps(tally fleet.Tally) (taken []step) {
	for _, progress := range rollout.Progresses() {
		if devices := tally.Progress[progress]; devices > 0 {
			taken = append(taken, step{progress, devices})
		}
	}
	return taken
}
