package sim

import "pawl/test/sim/scenario"

// setUp makes the product, the boards and their headquarters.
func (w *world) setUp(lines scenario.Scenario) {
	var (
		product scenario.Product
		fleet   *scenario.Fleet
		devices []scenario.Device
		healths = map[string]scenario.Health{}
	)
	w.noise = newNoise(0)
	for _, line := range lines {
		w.logf("> %v", line)
		switch step := line.Step.(type) {
		case scenario.Noise:
			w.noise = newNoise(step.Seed)
		case scenario.Product:
			product = step
		case scenario.Release:
			healths[step.Version] = step.Health
		case scenario.Fleet:
			fleet = &step
		case scenario.Operator:
			w.operator = step
		case scenario.Device:
			devices = append(devices, step)
		}
	}
	w.makeReleases(product, healths)
	w.newEpoch()
	for _, made := range devices {
		w.addBoard(made)
	}
	if fleet == nil {
		w.hq = &courier{board: w.boards[0]}
	} else {
		w.tally("run with a fleet")
		w.hq = newServer(w, *fleet)
	}
}
