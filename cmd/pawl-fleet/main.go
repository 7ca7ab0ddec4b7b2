// Command pawl-fleet is the campaign authority: the server, its console and the operator's commands.
package main

import (
	"os"

	"pawl/internal/fleet/cli"
)

func main() { os.Exit(cli.Main()) }
