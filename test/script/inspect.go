package script

import (
	"errors"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/rogpeppe/go-internal/testscript"

	"pawl/internal/wire/reason"
	"pawl/test/rig/rigtest"
)

// absent is the value at a path that leads nowhere.
const absent = "absent"

// lookUp returns the value at a path, with a string's quotes taken off.
func lookUp(value jsontext.Value, path string) string {
	for step := range strings.SplitSeq(path, ".") {
		var (
			members  map[string]jsontext.Value
			elements []jsontext.Value
		)
		index, notNumber := strconv.Atoi(step)
		switch {
		case json.Unmarshal(value, &members) == nil && members[step] != nil:
			value = members[step]
		case json.Unmarshal(value, &elements) != nil:
			return absent
		case step == "count":
			return strconv.Itoa(len(elements))
		case notNumber != nil || index >= len(elements) || -index > len(elements):
			return absent
		default:
			value = elements[(index+len(elements))%len(elements)]
		}
	}
	text := string(value)
	if value.Kind() == '"' {
		_ = json.Unmarshal(value, &text) // It was decoded once already.
	}
	return text
}

// ask runs a command aside, so that polling neither fills the scenario's
// transcript nor replaces the output of its last program.
func ask(ts *testscript.TestScript, program string, args ...string) jsontext.Value {
	programs, _, _ := strings.Cut(ts.Getenv("PATH"), ":")
	cmd := exec.Command(programs+"/"+program, slices.Concat(args, []string{"--json"})...)
	for _, name := range []string{"PAWL_CONFIG", "DBUS_SYSTEM_BUS_ADDRESS", "PAWL_FLEET_URL", "PAWL_FLEET_TOKEN"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	output, err := cmd.Output()
	if _, ended := errors.AsType[*exec.ExitError](err); !ended {
		ts.Check(err)
	}
	return output
}

func compare(ts *testscript.TestScript, negated bool, document jsontext.Value, args []string) {
	Expect(ts, false, args, 2)
	found := lookUp(document, args[0])
	Assert(ts, negated, found == args[1], "%s is %s, in:\n%s", args[0], found, document)
}

func checkJSON(ts *testscript.TestScript, negated bool, args []string) {
	compare(ts, negated, jsontext.Value(ts.ReadFile("stdout")), args)
}

func checkStatus(ts *testscript.TestScript, negated bool, args []string) {
	compare(ts, negated, ask(ts, "pawl", "status"), args)
}

func awaitStatus(ts *testscript.TestScript, negated bool, args []string) {
	Expect(ts, negated, args, 2)
	AwaitJSON(ts, args[0], args[1], func() []byte { return ask(ts, "pawl", "status") })
}

func awaitFleet(ts *testscript.TestScript, negated bool, args []string) {
	Expect(ts, negated, args, 3)
	AwaitFleet(ts, args[0], args[1], args[2:]...)
}

// AwaitFleet waits until a command of pawl-fleet prints a value at a path.
func AwaitFleet(ts *testscript.TestScript, path, want string, args ...string) {
	AwaitJSON(ts, path, want, func() []byte { return ask(ts, "pawl-fleet", args...) })
}

// AwaitJSON waits until a document has a value at a path.
func AwaitJSON(ts *testscript.TestScript, path, want string, fetch func() []byte) {
	var printed jsontext.Value
	rigtest.Await(func() bool {
		printed = fetch()
		return lookUp(printed, path) == want
	})
	compare(ts, false, printed, []string{path, want})
}

func keep(ts *testscript.TestScript, negated bool, args []string) {
	Expect(ts, negated, args, 2)
	value := lookUp(jsontext.Value(ts.ReadFile("stdout")), args[1])
	Assert(ts, false, value != absent, "%s is absent", args[1])
	ts.Setenv(args[0], value)
}

func remember(ts *testscript.TestScript, negated bool, args []string) {
	Expect(ts, negated, args, 2)
	status := ask(ts, "pawl", "status")
	value := lookUp(status, args[1])
	Assert(ts, false, value != absent && value != "null", "%s is %s, in:\n%s", args[1], value, status)
	ts.Setenv(args[0], value)
}

func findEntry(ts *testscript.TestScript, args []string) (log jsontext.Value, found bool) {
	Expect(ts, false, args, 2)
	wording, err := regexp.Compile(strings.Join(args[2:], " "))
	ts.Check(err)
	var entries []reason.Entry
	log = ask(ts, "pawl", "log")
	ts.Check(json.Unmarshal(log, &entries))
	return log, slices.ContainsFunc(entries, func(entry reason.Entry) bool {
		return string(entry.Decision) == args[0] && string(entry.Code) == args[1] && entry.Text != "" && wording.MatchString(entry.Text)
	})
}

func checkLog(ts *testscript.TestScript, negated bool, args []string) {
	log, found := findEntry(ts, args)
	Assert(ts, negated, found, "the log is:\n%s", log)
}

func awaitLog(ts *testscript.TestScript, negated bool, args []string) {
	Expect(ts, negated, args, 2)
	rigtest.Await(func() bool {
		_, found := findEntry(ts, args)
		return found
	})
	checkLog(ts, false, args)
}
