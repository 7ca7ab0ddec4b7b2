package demo

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/term"

	"pawl/internal/demo/board"
	"pawl/internal/platform/cmdline"
)

const (
	pageWidth = 80
	indent    = "   "
	// readingTime is the pause before each act, where someone is watching.
	readingTime = 4 * time.Second
)

// style is a terminal's code for a way to show text.
type style string

const (
	plain style = ""
	bold  style = "1"
	faint style = "2"
	red   style = "1;31"
	green style = "1;32"
)

// page lays the story out.
type page struct {
	out            io.Writer
	styled, pauses bool
	acts           int
}

func newPage(out *cmdline.Output, pauses bool) *page {
	if out.JSON {
		return &page{out: out.Stderr}
	}
	file, isFile := out.Stdout.(*os.File)
	watched := isFile && term.IsTerminal(int(file.Fd()))
	return &page{out: out.Stdout, styled: watched && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb", pauses: watched && pauses}
}

func (p *page) in(how style, text string) string {
	if !p.styled || how == plain {
		return text
	}
	return "\x1b[" + string(how) + "m" + text + "\x1b[0m"
}

func (p *page) line(text string) { _, _ = fmt.Fprintln(p.out, strings.TrimRight(text, " ")) }

func (p *page) title(text string) { p.line(p.in(bold, text)) }

// act starts the next numbered part.
func (p *page) act(ctx context.Context, heading string) {
	if p.pauses {
		board.Pause(ctx, readingTime)
	}
	p.acts++
	p.line("")
	p.title(fmt.Sprintf("%d. %s", p.acts, heading))
}

// say prints a paragraph.
func (p *page) say(format string, args ...any) {
	p.line("")
	p.wrap(plain, indent, indent, fmt.Sprintf(format, args...))
}

// quote prints a file.
func (p *page) quote(text string) {
	p.line("")
	for line := range strings.Lines(text) {
		p.line(indent + indent + p.in(faint, strings.TrimSuffix(line, "\n")))
	}
}

// command prints a command and what it printed.
func (p *page) command(typed, printed string) {
	p.line("")
	p.line(indent + indent + p.in(bold, "$ "+typed))
	for line := range strings.Lines(printed) {
		p.wrap(faint, indent+indent, indent+indent+"  ", strings.TrimSuffix(line, "\n"))
	}
}

// grep prints a command, and those lines of its output that have one of the words.
func (p *page) grep(typed, printed string, words ...string) {
	var found strings.Builder
	for line := range strings.Lines(printed) {
		if slices.ContainsFunc(words, func(word string) bool { return strings.Contains(line, word) }) {
			found.WriteString(line)
		}
	}
	p.command(typed+" | grep -e "+strings.Join(words, " -e "), found.String())
}

// wrap breaks text at spaces, and keeps the runs of them that align columns.
func (p *page) wrap(how style, firstMargin, laterMargin, text string) {
	for margin := firstMargin; ; margin = laterMargin {
		room := pageWidth - len(margin)
		end := strings.LastIndexByte(text[:min(len(text), room+1)], ' ')
		if len(text) <= room || end <= 0 {
			p.line(margin + p.in(how, text))
			return
		}
		p.line(margin + p.in(how, text[:end]))
		text = strings.TrimLeft(text[end:], " ")
	}
}

// cell is one entry of a table.
type cell struct {
	text string
	how  style
}

// The widths of a table's columns. The first is always wide.
const (
	wideColumn   = 24
	narrowColumn = 12
)

// table prints rows of cells in wide columns.
func (p *page) table(rows ...[]cell) { p.columns(wideColumn, rows...) }

func (p *page) columns(width int, rows ...[]cell) {
	p.line("")
	for _, row := range rows {
		var line strings.Builder
		columnWidth := wideColumn
		for _, each := range row {
			line.WriteString(p.in(each.how, each.text) + strings.Repeat(" ", max(columnWidth-utf8.RuneCountInString(each.text), 1)))
			columnWidth = width
		}
		p.line(indent + indent + line.String())
	}
}
