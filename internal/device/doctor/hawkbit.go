package doctor

import (
	"bytes"
	"io/fs"
	"path"
	"slices"
)

const hawkbitClient = "rauc-hawkbit-updater"

// CheckOtherUpdater looks for a hawkBit client on a device that has the agent. root is the device's file tree.
func CheckOtherUpdater(root fs.FS) []Finding {
	r := report{check: "other updater"}
	const remedy, harm = "take " + hawkbitClient + " out of this image, and keep its config", "so its installs would pass the agent by"
	// The kernel keeps 15 bytes of a program's name.
	runs := slices.ContainsFunc(glob(root, []string{"proc/[0-9]*/comm"}), func(name string) bool {
		program, _ := readText(root, name)
		return string(program) == hawkbitClient[:15]+"\n"
	})
	if runs {
		r.add(Fail, remedy, "%s runs beside the agent, %s", hawkbitClient, harm)
		return r.findings
	}
	for _, link := range glob(root, unitLinks) {
		if starts := unitStarts.FindSubmatch(readUnit(root, link)); starts != nil && bytes.HasSuffix(starts[1], []byte("/"+hawkbitClient)) {
			r.add(Fail, remedy, "%s starts %s beside the agent, %s", path.Base(link), hawkbitClient, harm)
			break
		}
	}
	return r.findings
}
