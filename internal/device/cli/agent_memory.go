package cli

import (
	"runtime"
	"runtime/debug"
	"time"
)

const (
	// gcPercent is how far the heap may outgrow what is in use.
	gcPercent = 25
	// sweepTime is ample for the runtime to sweep the agent's heap.
	sweepTime = 100 * time.Millisecond
)

// limitRuntime suits the runtime to a guest on somebody's product. By default its heap
// grows to 4 MiB before a collection, and it keeps caches for each processor.
func limitRuntime() {
	runtime.GOMAXPROCS(1)
	keepHeapGoal()
}

// keepHeapGoal sets the goal again after each collection. The runtime then allows for a whole MiB of
// growth while it sweeps, which is more than the idle agent uses, and does not take that back by itself.
func keepHeapGoal() {
	debug.SetGCPercent(gcPercent)
	runtime.SetFinalizer(new(*byte), func(**byte) { time.AfterFunc(sweepTime, keepHeapGoal) })
}
