package release_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"pawl/test/rig/rigtest"
)

const releaseCommit = "03a282e2b3829e91d8c4b292171311f1ccaaa6cc"

// programs is a directory with pawl and pawl-fleet.
type programs string

func (p programs) pawl() string  { return filepath.Join(string(p), "pawl") }
func (p programs) fleet() string { return filepath.Join(string(p), "pawl-fleet") }

func today(t testing.TB) programs {
	t.Helper()
	rigtest.Program(t, "pawl/cmd/pawl-fleet")
	return programs(filepath.Dir(rigtest.Pawl(t)))
}

// released builds the release's programs from git history, once for the process.
func released(t testing.TB) programs {
	t.Helper()
	if err := runIn(".", "git", "cat-file", "-e", releaseCommit+"^{commit}"); err != nil {
		rigtest.Unavailable(t, "the first release is built from git history, which needs a full clone: "+err.Error())
	}
	rigtest.Must(t, buildRelease())
	return programs(filepath.Join(releaseDir, "bin"))
}

// releaseDir lasts as long as the process.
var releaseDir string

var buildRelease = sync.OnceValue(func() error {
	const repository = "../.."
	archive := filepath.Join(releaseDir, "source.tar")
	if err := runIn(repository, "git", "archive", "--output", archive, releaseCommit); err != nil {
		return err
	}
	if err := runIn(releaseDir, "tar", "--extract", "--file", archive); err != nil {
		return err
	}
	return runIn(releaseDir, "go", "build", "-buildvcs=false", "-trimpath", "-ldflags=-s -w", "-o", "bin/", "./cmd/pawl", "./cmd/pawl-fleet")
})

func runIn(dir, program string, args ...string) error {
	command := exec.Command(program, args...)
	command.Dir, command.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", command, err, output)
	}
	return nil
}

// outcome is how a program ended.
type outcome struct {
	exit           int
	stdout, stderr []byte
}

func run(t testing.TB, command *exec.Cmd) outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	err := command.Run()
	if _, ended := errors.AsType[*exec.ExitError](err); !ended {
		rigtest.Must(t, err)
	}
	return outcome{command.ProcessState.ExitCode(), stdout.Bytes(), stderr.Bytes()}
}
