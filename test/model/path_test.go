//go:build model

package model_test

import (
	"slices"
	"strings"
)

// step is one step of the model, with the lines that it printed of what came of it.
type step struct {
	verb, operand string
	outcome       []string
}

func (s step) String() string { return strings.TrimSpace("> " + s.verb + " " + s.operand) }

type path []step

// parsePath reads what the model printed, and leaves out what spin adds.
func parsePath(printed string) (p path) {
	for line := range strings.Lines(printed) {
		line = strings.TrimRight(line, "\n")
		if command, isStep := strings.CutPrefix(line, "> "); isStep {
			verb, operand, _ := strings.Cut(command, " ")
			p = append(p, step{verb: verb, operand: operand})
		} else if outcome, isOutcome := strings.CutPrefix(line, "  "); isOutcome && len(p) > 0 {
			last := &p[len(p)-1]
			last.outcome = append(last.outcome, outcome)
		}
	}
	return p
}

func (p path) String() string {
	var text strings.Builder
	for _, s := range p {
		text.WriteString(strings.Join(slices.Concat([]string{s.String()}, s.outcome), "\n  ") + "\n")
	}
	return text.String()
}
