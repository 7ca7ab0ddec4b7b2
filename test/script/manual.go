package script

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// follow runs the shell blocks of one section of the manual.
func follow(ts *testscript.TestScript, negated bool, args []string) {
	Expect(ts, negated, args, 2)
	module, err := exec.Command("go", "env", "GOMOD").Output()
	ts.Check(err)
	page := ts.ReadFile(filepath.Join(filepath.Dir(string(module)), "docs", args[0]))
	_, section, _ := strings.Cut(page, "# "+args[1]+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var commands strings.Builder
	for _, block := range shellBlock.FindAllStringSubmatch(section, -1) {
		commands.WriteString(block[1])
	}
	Assert(ts, false, commands.Len() > 0, "%s has no commands under %q", args[0], args[1])
	ts.Check(ts.Exec("sh", "-ec", commands.String()))
}
