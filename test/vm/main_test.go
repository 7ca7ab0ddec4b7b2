//go:build vm

package vm

import (
	"testing"

	"pawl/test/powercut/disk"
	"pawl/test/rig/rigtest"
)

// baseSystemVariable names the directory that scripts/guest-system makes.
const baseSystemVariable = "VM_BASE_SYSTEM"

func TestMain(m *testing.M) {
	disk.Isolate()
	rigtest.Main(m)
}
