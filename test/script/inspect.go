package script

import (
	"errors"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/rogpeppe/go-internal/testscript"

	"pawl/internal/reason"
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

// ask runs a pawl command aside, so that polling neither fills the scenario's
// transcript nor replaces the output of its last program.
func ask(ts *testscript.TestScript, command string) jsontext.Value {
	programs, _, _ := strings.Cut(ts.Getenv("PATH"), ":")
	cmd := exec.Command(programs+"/pawl", command, "--json")
	cmd.Env = []string{"PAWL_CONFIG=" + ts.Getenv("PAWL_CONFIG"), "DBUS_SYSTEM_BUS_ADDRESS=" + ts.Getenv("DBUS_SYSTEM_BUS_ADDRESS")}
	output, err := cmd.Output()
	if _, ended := errors.AsType[*exec.ExitError](err); !ended {
		ts.Check(err)
	}
	return output
}

// Await waits for a condition, and returns false if it does not come.
func Await(holds func() bool) bool {
	deadline := time.Now().Add(rigtest.Patience)
	for pause := 10 * time.Millisecond; !holds(); pause = min(2*pause, 200*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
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
	compare(ts, negated, ask(ts, "status"), args)
}

func awaitStatus(ts *testscript.TestScript, negated bool, args []string) {
	Expect(ts, negated, args, 2)
	var status jsontext.Value
	Await(func() bool {
		status = ask(ts, "status")
		return lookUp(status, args[0]) == args[1]
	})
	compare(ts, false, status, args)
}

func remember(ts *testscript.TestScript, negated bool, args []string) {
	Expect(ts, negated, args, 2)
	status := ask(ts, "status")
	value := lookUp(status, args[1])
	Assert(ts, false, value != absent && value != "null", "%s is %s, in:\n%s", args[1], value, status)
	ts.Setenv(args[0], value)
}

func findEntry(ts *testscript.TestScript, args []string) (log jsontext.Value, found bool) {
	Expect(ts, false, args, 2)
	wording, err := regexp.Compile(strings.Join(args[2:], " "))
	ts.Check(err)
	var entries []reason.Entry
	log = ask(ts, "log")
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
	Await(func() bool {
		_, found := findEntry(ts, args)
		return found
	})
	checkLog(ts, false, args)
}
