package fleettest

import (
	"fmt"
	"os/exec"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Started is what "pawl-fleet serve --json" prints once it listens.
type Started struct {
	URL    string `json:"url"`
	Listen string `json:"listen"`
	// Founded is zero unless this start made the fleet.
	Founded struct {
		AdminToken string `json:"admin_token"`
		TrustFile  string `json:"trust_file"`
	} `json:"founded"`
}

// Serve starts such a command and waits until it listens. After an error no
// process is left; otherwise the caller ends it.
func Serve(command *exec.Cmd) (Started, error) {
	output, err := command.StdoutPipe()
	if err != nil {
		return Started{}, err
	}
	if err := command.Start(); err != nil {
		return Started{}, err
	}
	var printed struct {
		Started
		Reason string `json:"reason"`
	}
	if err = json.UnmarshalDecode(jsontext.NewDecoder(output), &printed); err == nil && printed.URL != "" {
		return printed.Started, nil
	}
	_, _ = command.Process.Kill(), command.Wait() // It may have ended.
	if err == nil {
		return Started{}, fmt.Errorf("the server did not start: %s", printed.Reason)
	}
	return Started{}, fmt.Errorf("the server did not start: %w", err)
}
