// Command pawl-fleet is the campaign authority: the server, its console and the operator's commands.
package main

import (
	"os"

	"pawl/internal/cli/fleetcmd"
)

func main() { os.Exit(fleetcmd.Main()) }
