package script

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

func follow(ts *testscript.TestScript, negated bool, args []string) {
	Expect(ts, negated, args, 2)
	Follow(ts, args[0], args[1])
}

// Follow runs the shell blocks of one section of the manual.
func Follow(ts *testscript.TestScript, name, heading string) {
	commands, err := Blocks(name, heading, "sh")
	ts.Check(err)
	ts.Check(ts.Exec("sh", "-ec", commands))
}

// Blocks joins the code blocks of one language in one section of the manual.
func Blocks(name, heading, language string) (string, error) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", err
	}
	page, err := os.ReadFile(filepath.Join(filepath.Dir(string(module)), "docs", name))
	if err != nil {
		return "", err
	}
	_, section, _ := strings.Cut(string(page), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var blocks strings.Builder
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(section, -1) {
		blocks.WriteString(block[1])
	}
	if blocks.Len() == 0 {
		return "", fmt.Errorf("%s has no %s block under %q", name, language, heading)
	}
	return blocks.String(), nil
}
