package script

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

func follow(ts *testscript.TestScript, negated bool, args []string) {
	Expect(ts, negated, args, 2)
	Follow(ts, args[0], args[1])
}

// Follow runs the shell blocks of one section of the manual.
func Follow(ts *testscript.TestScript, name, heading string) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	ts.Check(err)
	page := ts.ReadFile(filepath.Join(filepath.Dir(string(module)), "docs", name))
	_, section, _ := strings.Cut(page, "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var commands strings.Builder
	for _, block := range shellBlock.FindAllStringSubmatch(section, -1) {
		commands.WriteString(block[1])
	}
	Assert(ts, false, commands.Len() > 0, "%s has no commands under %q", name, heading)
	ts.Check(ts.Exec("sh", "-ec", commands.String()))
}
