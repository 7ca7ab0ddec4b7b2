package rauc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

const defaultProgram = "rauc"

// Version returns the version of the rauc program in PATH, such as "1.15.2".
func Version(ctx context.Context) (string, error) {
	return ProgramVersion(ctx, defaultProgram)
}

// ProgramVersion returns the version of the given rauc program.
func ProgramVersion(ctx context.Context, program string) (string, error) {
	output, err := run(ctx, defaultTimeout, program, "--version")
	if err != nil {
		return "", err
	}
	version, found := strings.CutPrefix(strings.TrimSpace(string(output)), "rauc ")
	if !found {
		return "", fmt.Errorf("%s --version printed %.80q, which is no version of RAUC", program, output)
	}
	return version, nil
}

// AtLeast reports whether a version of RAUC is major.minor or later. One that it cannot read
// is not. A build from git is named after the last tag, as in v1.14 or 1.14-12-gabc.
func AtLeast(version string, major, minor int) bool {
	var hasMajor, hasMinor int
	if _, err := fmt.Sscanf(strings.TrimLeft(version, "vV"), "%d.%d", &hasMajor, &hasMinor); err != nil {
		return false
	}
	if hasMajor != major {
		return hasMajor > major
	}
	return hasMinor >= minor
}

func run(ctx context.Context, timeout time.Duration, program string, arguments ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	command := exec.CommandContext(ctx, program, arguments...)
	// With no locale, RAUC 1.8 prints ? for all beyond ASCII. GLib takes this before the locale, which need not be installed.
	command.Env = append(os.Environ(), "CHARSET=UTF-8")
	command.WaitDelay = time.Second
	output, err := command.Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed && exit.Exited() {
		// RAUC's log comes first, with times and process ids; the cause is last.
		complaint := strings.TrimSpace(string(exit.Stderr))
		return nil, fmt.Errorf("rauc %s: %w: %s", arguments[0], err, complaint[strings.LastIndexByte(complaint, '\n')+1:])
	} else if err != nil {
		return nil, fmt.Errorf("rauc %s: %w", arguments[0], err)
	}
	return output, nil
}
