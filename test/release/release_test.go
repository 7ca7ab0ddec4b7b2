// Package release_test holds today's programs to what the first release did. It
// knows them only by their command lines, their HTTP and their files.
//
//	testdata/fleet         a fleet that the release's server made, and what it answered
//	testdata/differences   where today's server answers otherwise, and why
//	testdata/devices       state that the release's pawl wrote, and what it said of it
//	testdata/recorder      the scenarios that wrote that state
//	testdata/mixed         scenarios in which old and new programs meet
//
// The upgrade tests let the release's server make the cases that the recorded fleet lacks.
//
// With -record, a test first makes its recording anew, with the release's programs
// alone. Keys, ids and times then all change, so do that only to add a case. Where
// today's pawl is meant to answer otherwise, edit the answer and say why. The fleet's
// answers are never edited.
package release_test

import (
	"flag"
	"os"
	"testing"

	"pawl/test/fleettest"
)

var record = flag.Bool("record", false, "make the recordings anew, with the release's programs")

func TestMain(m *testing.M) {
	var err error
	if releaseDir, err = os.MkdirTemp("", "pawl-release"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(releaseDir)
	fleettest.Main(m)
}
