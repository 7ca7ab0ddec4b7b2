package cli

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"pawl/internal/platform/cmdline"
)

// meter shows how much of a transfer has passed through it: on a terminal in one
// line that it redraws, and in a log with a line for each tenth.
type meter struct {
	to       io.Writer
	terminal bool
	label    string
	total    int64

	// An HTTP transport may still be writing when a refusal ends the transfer.
	mu          sync.Mutex
	done, shown int64
	drawn       time.Time
	finished    bool
}

func newMeter(to io.Writer, label string, total int64) *meter {
	file, isFile := to.(*os.File)
	return &meter{to: to, terminal: isFile && term.IsTerminal(int(file.Fd())), label: cmdline.Plain(label), total: max(total, 1)}
}

func (m *meter) Write(passed []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.done += int64(len(passed))
	stale := m.terminal && time.Since(m.drawn) > 200*time.Millisecond
	due := 10*m.done/m.total > 10*m.shown/m.total || stale
	if due && !m.finished {
		m.draw()
	}
	return len(passed), nil
}

func (m *meter) draw() {
	m.shown, m.drawn = m.done, time.Now()
	line := fmt.Sprintf("%s: %d%%, %s of %s", m.label, 100*m.done/m.total, humanize.IBytes(uint64(m.done)), humanize.IBytes(uint64(m.total)))
	if m.terminal {
		_, _ = fmt.Fprint(m.to, "\r\x1b[K", line)
	} else {
		_, _ = fmt.Fprintln(m.to, line)
	}
}

// finish ends the meter's line, so that what follows starts on its own.
func (m *meter) finish() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.finished = true; m.terminal && m.shown > 0 {
		_, _ = fmt.Fprintln(m.to)
	}
}
