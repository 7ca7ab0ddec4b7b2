// Command pawl is the device binary: the agent, the bundle hook and the local commands.
package main

import (
	"os"

	"pawl/internal/device/cli"
)

func main() { os.Exit(cli.Main()) }
