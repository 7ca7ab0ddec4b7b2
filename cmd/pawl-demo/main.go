// Command pawl-demo shows Pawl at work, on boards that it makes on this machine.
package main

import (
	"os"

	"pawl/internal/demo"
)

func main() { os.Exit(demo.Main()) }
