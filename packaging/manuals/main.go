// Command manuals writes each program's man pages and shell completions to
// DIR/PROGRAM, laid out as /usr/share is. It is a program of its own so that no
// device has to carry a Markdown renderer.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"pawl/internal/demo"
	devicecli "pawl/internal/device/cli"
	fleetcli "pawl/internal/fleet/cli"
	"pawl/internal/platform/cmdline"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: manuals DIR VERSION")
		os.Exit(2)
	}
	// A flag's default may come from the environment, and must not be the builder's.
	const dateVariable = "SOURCE_DATE_EPOCH"
	date := os.Getenv(dateVariable)
	os.Clearenv()
	err := os.Setenv(dateVariable, date)
	for _, root := range []*cobra.Command{devicecli.Root(), fleetcli.Root(), demo.Root()} {
		err = errors.Join(err, write(root, filepath.Join(os.Args[1], root.Name()), os.Args[2]))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "manuals:", err)
		os.Exit(1)
	}
}

func write(root *cobra.Command, share, version string) error {
	cmdline.Complete(root)
	root.InitDefaultVersionFlag()
	root.DisableAutoGenTag = true
	man, bash := filepath.Join(share, "man/man1"), filepath.Join(share, "bash-completion/completions")
	zsh, fish := filepath.Join(share, "zsh/vendor-completions"), filepath.Join(share, "fish/vendor_completions.d")
	for _, dir := range []string{man, bash, zsh, fish} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	return errors.Join(
		doc.GenManTree(root, &doc.GenManHeader{Source: "Pawl " + version, Manual: "Pawl manual"}, man),
		root.GenBashCompletionFileV2(filepath.Join(bash, root.Name()), true),
		root.GenZshCompletionFile(filepath.Join(zsh, "_"+root.Name())),
		root.GenFishCompletionFile(filepath.Join(fish, root.Name()+".fish"), true),
	)
}
