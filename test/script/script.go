// Package script runs scenarios that are written as text, against the programs
// as they are shipped. The format is that of testscript, with these commands:
//
//	provision                      make authority acme and initialise device gw-1
//	configure LINE                 add a line to the device's config
//	sign N BUNDLE|none [FLAG...]   sign an intent or a tombstone for all, as N.jws
//	forge FILE KEY HEADER PAYLOAD  sign any bytes; PAYLOAD may name a file
//	exits CODE PROGRAM [ARG...]    run a program, which must exit with this code
//	json PATH VALUE                check the JSON that the last program printed
//	keep VARIABLE PATH             keep a value of that JSON
//	status PATH VALUE              check pawl status --json
//	await PATH VALUE               wait until pawl status --json says so
//	fleet PATH VALUE ARG...        wait until pawl-fleet ARG... --json says so
//	remember VARIABLE PATH         keep a value of pawl status --json
//	logged DECISION CODE [REGEXP]  check that the log has such an entry
//	await-log DECISION CODE [REGEXP]
//	spoil FILE...                  flip a bit in each file
//	simulate-bundle FILE COMPATIBLE VERSION
//	follow PAGE HEADING            run the shell blocks of a section of docs/PAGE
//
// A PATH is like attempts.-1.state, where -1 is the last element and count the length.
package script

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"pawl/test/rig/rigtest"
)

// Commands are script commands by name.
type Commands map[string]func(ts *testscript.TestScript, negated bool, args []string)

// baseConfig keeps a scenario inside its own directory.
const baseConfig = `state_dir = "state"
allow_volatile_state = true
trust_file = "acme/trust.json"
effects_file = "stages.toml"
system_conf = "board/system.conf"
reboot_command = ["touch", %q]
`

// Run runs every scenario in testdata, besides any files that params names.
func Run(t *testing.T, params testscript.Params) {
	programs := filepath.Dir(rigtest.Pawl(t))
	rigtest.Program(t, "pawl/cmd/pawl-fleet")
	commands := Commands{
		"provision": provision, "configure": configure, "sign": sign, "forge": forge, "exits": exits, "spoil": spoil, "follow": follow,
		"json": checkJSON, "keep": keep, "status": checkStatus, "await": awaitStatus, "fleet": awaitFleet, "remember": remember, "logged": checkLog, "await-log": awaitLog,
		"simulate-bundle": simulateBundle,
	}
	maps.Copy(commands, params.Cmds)
	files, err := filepath.Glob("testdata/*.txtar")
	rigtest.Must(t, err)
	params.Files, params.Cmds = append(files, params.Files...), commands
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		inWork := func(name string) string { return filepath.Join(env.WorkDir, name) }
		env.Setenv("PATH", programs+":"+env.Getenv("PATH"))
		env.Setenv("PAWL_CONFIG", inWork("pawl.toml"))
		env.Setenv("PAWL_AUTHORITY", inWork("acme"))
		env.Setenv("DBUS_SYSTEM_BUS_ADDRESS", "unix:path="+inWork("no-bus"))
		env.Setenv("USER", "operator")
		if setup != nil {
			if err := setup(env); err != nil {
				return err
			}
		}
		if _, err := os.Stat(inWork("stages.toml")); err != nil {
			rigtest.Must(t, os.WriteFile(inWork("stages.toml"), []byte("effect = []\n"), 0o644))
		}
		return os.WriteFile(inWork("pawl.toml"), fmt.Appendf(nil, baseConfig, inWork("board/reboot-requested")), 0o644)
	}
	testscript.Run(t, params)
}

// Expect ends a scenario unless the command was given, not negated, at least this many arguments.
func Expect(ts *testscript.TestScript, negated bool, args []string, least int) {
	if negated || len(args) < least {
		ts.Fatalf("this command takes at least %d arguments, and no negation", least)
	}
}

// Assert ends a scenario unless a claim holds or, if negated, does not.
func Assert(ts *testscript.TestScript, negated, holds bool, format string, args ...any) {
	if holds == negated {
		ts.Fatalf(format, args...)
	}
}

func provision(ts *testscript.TestScript, negated bool, args []string) {
	Expect(ts, negated, args, 0)
	Provision(ts)
}

// Provision makes authority acme and initialises device gw-1.
func Provision(ts *testscript.TestScript) {
	ts.Check(ts.Exec("pawl-fleet", "authority", "create", "acme"))
	ts.Check(ts.Exec("pawl", "init", "--device", "gw-1"))
	remember(ts, false, []string{"EPOCH", "epoch"})
}

func configure(ts *testscript.TestScript, negated bool, args []string) {
	Expect(ts, negated, args, 1)
	Configure(ts, strings.Join(args, " "))
}

// Configure adds a line to the config, in which $WORK stands for the scenario's directory.
func Configure(ts *testscript.TestScript, line string) {
	line = strings.ReplaceAll(line, "$WORK", ts.Getenv("WORK"))
	path := ts.Getenv("PAWL_CONFIG")
	ts.Check(os.WriteFile(path, []byte(ts.ReadFile(path)+line+"\n"), 0o644))
}

func exits(ts *testscript.TestScript, negated bool, args []string) {
	Expect(ts, negated, args, 2)
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ended := errors.AsType[*exec.ExitError](err); ended {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	Assert(ts, false, strconv.Itoa(code) == args[0], "the exit code is %d", code)
}

func spoil(ts *testscript.TestScript, negated bool, args []string) {
	Expect(ts, negated, args, 1)
	const insideEveryRecord = 70
	for _, name := range args {
		content := []byte(ts.ReadFile(name))
		content[insideEveryRecord] ^= 1
		ts.Check(os.WriteFile(ts.MkAbs(name), content, 0o600))
	}
}
