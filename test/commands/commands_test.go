// Package commands_test runs the scenarios that need no RAUC and no root.
package commands_test

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"pawl/test/rig/rigtest"
	"pawl/test/script"
)

func TestMain(m *testing.M) { rigtest.Main(m) }

func TestScenarios(t *testing.T) { script.Run(t, testscript.Params{}) }
