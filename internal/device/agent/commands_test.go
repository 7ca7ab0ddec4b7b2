package agent_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"pawl/internal/device/agent"
	"pawl/internal/device/config"
	"pawl/internal/wire/reason"
	"pawl/test/rig/rigtest"
)

func TestExecQuotesTheEndOfTheOutput(t *testing.T) {
	err := agent.Exec{Timeout: time.Hour}.Run(t.Context(), config.Command{"sh", "-c", "seq 100000; echo the modem is missing >&2; exit 3"})
	if err == nil || err.Error() != "exit status 3: the modem is missing" {
		t.Errorf("got %v", err)
	}
}

func TestExecBlanksSecretsBeforeItCutsTheOutput(t *testing.T) {
	commands := agent.Exec{Timeout: time.Hour, Secrets: func() []string { return []string{"0005000"} }}
	err := commands.Run(t.Context(), config.Command{"sh", "-c", `seq -f %07g 5000; printf 'password=%05000d\n' 7; exit 1`})
	output := reason.OutputOf(err)
	if err == nil || err.Error() != "exit status 1: password=…" || len(output) != reason.MaxOutputBytes || !strings.HasSuffix(output, "0004999\n…\npassword=…") {
		t.Errorf("got %v, after %q", err, output)
	}
}

func TestExecEndsTheChildrenOfACommandThatOverruns(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "alive")
	rigtest.Must(t, syscall.Mkfifo(fifo, 0o600))
	alive, err := os.OpenFile(fifo, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	rigtest.Must(t, err)
	defer alive.Close()

	err = agent.Exec{Timeout: 200 * time.Millisecond}.Run(t.Context(), config.Command{"sh", "-c", `sleep 3600 >"$0" & wait`, fifo})
	if err == nil || !strings.Contains(err.Error(), "command_timeout") {
		t.Errorf("got %v", err)
	}
	// The pipe ends only once no child holds it open.
	rigtest.Must(t, alive.SetReadDeadline(time.Now().Add(rigtest.Timeout)))
	_, err = io.ReadAll(alive)
	rigtest.Must(t, err)
}
