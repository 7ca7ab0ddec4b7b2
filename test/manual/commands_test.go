package manual_test

import (
	"flag"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"pawl/internal/demo"
	devicecli "pawl/internal/device/cli"
	fleetcli "pawl/internal/fleet/cli"
	"pawl/internal/platform/cmdline"
	"pawl/test/rig/rigtest"
)

var update = flag.Bool("update", false, "add new commands and flags to their list")

var (
	// commandLine is one in backquotes, or at the start of a line of a code block.
	commandLine = regexp.MustCompile("(?m)(?:^(?:\\$ )?|`)(pawl(?:-fleet|-demo)?) ((?:\\\\\n|[^`\n#|])+)")
	// nextStep is one that a message in the source starts with, or gives after a colon.
	nextStep    = regexp.MustCompile(`"(?:[^"\n]*: )?(pawl-fleet) ([^"\n]+)"`)
	commandWord = regexp.MustCompile(`^[a-z][a-z-]*$`)
	flagWord    = regexp.MustCompile(`\B--([a-z][a-z0-9-]*)`)
)

func programs() map[string]*cobra.Command {
	roots := map[string]*cobra.Command{}
	for _, root := range []*cobra.Command{devicecli.Root(), fleetcli.Root(), demo.Root()} {
		cmdline.Complete(root)
		root.InitDefaultVersionFlag()
		root.InitDefaultCompletionCmd()
		roots[root.Name()] = root
	}
	return roots
}

func TestNamedCommandsAndFlagsExist(t *testing.T) { checkCommands(t, pages(t), commandLine) }

func TestTheFleetsNextStepsExist(t *testing.T) {
	checkCommands(t, files(t, "internal/fleet/*/*.go", "internal/wire/reason/codes*.go"), nextStep)
}

func checkCommands(t *testing.T, texts map[string]string, pattern *regexp.Regexp) {
	t.Helper()
	roots := programs()
	for path, text := range texts {
		for _, match := range pattern.FindAllStringSubmatch(text, -1) {
			command, rest, _ := roots[match[1]].Find(strings.Fields(match[2])) // An unknown command is left in rest.
			if command.HasSubCommands() && len(rest) > 0 && commandWord.MatchString(rest[0]) {
				t.Errorf("%s: %s has no command %s", path, command.CommandPath(), rest[0])
			}
			command.InitDefaultHelpFlag()
			for _, named := range flagWord.FindAllStringSubmatch(match[2], -1) {
				if command.Flag(named[1]) == nil {
					t.Errorf("%s: %s has no flag --%s", path, command.CommandPath(), named[1])
				}
			}
		}
	}
}

func TestTheCommandLineOnlyGrows(t *testing.T) {
	var names []string
	var list func(*cobra.Command)
	list = func(command *cobra.Command) {
		names = append(names, command.CommandPath())
		command.LocalFlags().VisitAll(func(f *pflag.Flag) { names = append(names, command.CommandPath()+" --"+f.Name) })
		for _, child := range command.Commands() {
			list(child)
		}
	}
	for _, root := range programs() {
		list(root)
	}
	rigtest.OnlyGrows(t, "testdata/command-line.txt", names, *update)
}
