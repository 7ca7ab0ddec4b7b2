// Command pawl is the device binary: the agent, the bundle hook and the local commands.
package main

import (
	"os"

	"pawl/internal/cli/devicecmd"
)

func main() { os.Exit(devicecmd.Main()) }
