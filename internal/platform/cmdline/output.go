package cmdline

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/wire/reason"
	"pawl/internal/wire/visible"
)

// Output is where a command prints.
type Output struct {
	Stdout, Stderr io.Writer
	// JSON is whether --json was given.
	JSON bool
}

// Result prints value as JSON under --json, and otherwise calls forPeople.
func Result(out *Output, value any, forPeople func()) error {
	return out.print(value, forPeople, jsontext.WithIndent("  "))
}

// Event is Result for one of a stream of values, which each take one line of JSON.
func Event(out *Output, value any, forPeople func()) error {
	return out.print(value, forPeople, jsontext.Multiline(false))
}

func (o *Output) print(value any, forPeople func(), layout json.Options) error {
	if !o.JSON {
		forPeople()
		return nil
	}
	encoded, err := json.Marshal(value, layout, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	if err != nil {
		return err
	}
	_, err = o.Stdout.Write(append(encoded, '\n'))
	return err
}

// Linef prints one line for people.
func (o *Output) Linef(format string, args ...any) {
	_, _ = fmt.Fprintln(o.Stdout, Plain(fmt.Sprintf(format, args...)))
}

// Warnf prints a warning on standard error.
func (o *Output) Warnf(format string, args ...any) {
	_, _ = fmt.Fprintln(o.Stderr, "warning:", Plain(fmt.Sprintf(format, args...)))
}

// Table prints rows in aligned columns.
func (o *Output) Table(rows [][]string) {
	var aligned strings.Builder
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Plain(cell)
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush()
	for line := range strings.Lines(aligned.String()) {
		_, _ = fmt.Fprintln(o.Stdout, strings.TrimRight(line, " \n"))
	}
}

// fail prints why a command failed. Standard error gets a single line, since
// RAUC quotes only the last one from an install-check hook.
func (o *Output) fail(program string, why *reason.Reason) {
	line := program + ": " + why.Text
	if why.Next != "" {
		line += " (next: " + why.Next + ")"
	}
	_, _ = fmt.Fprintln(o.Stderr, Plain(line))
	_ = Result(o, why, func() {})
}

// Plain replaces control characters, so that text from a device, a bundle or a
// statement can neither forge a line nor drive the terminal.
func Plain(text string) string {
	return visible.Line(text)
}
