package doctor

import (
	"bytes"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"pawl/internal/platform/smallfile"
)

func (f Facts) markGood() []Finding {
	r := report{check: "mark-good"}
	for _, unit := range f.MarkGoodUnits {
		remedy := "systemctl mask " + unit
		if path.IsAbs(unit) {
			remedy = "take the call of rauc out of " + unit + ", or the script out of the image"
		}
		if f.usesOnlyTheHook() {
			r.add(Warn, "once the agent runs, and no sooner: "+remedy, "%s marks the slot good, which only a device without the agent needs", unit)
		} else {
			r.add(Fail, remedy, "%s marks the slot good whatever the health check says, which defeats the bootloader's fallback", unit)
		}
	}
	return r.orOK("no other service marks the slot good")
}

var (
	unitLinks = []string{"etc/systemd/system/*.wants/*", "etc/systemd/system/*.requires/*", "usr/lib/systemd/system/*.wants/*", "lib/systemd/system/*.wants/*"}
	// bootScripts are what SysV init, BusyBox's (as in Buildroot), procd, OpenRC and runit start.
	bootScripts = []string{
		"etc/rc?.d/S*", "etc/rc.local", "etc/inittab", "etc/init.d/rcS", "etc/init.d/S??*", "etc/rc.d/S*", "etc/runlevels/*/*", "etc/local.d/*.start",
		"etc/service/*/run", "var/service/*/run",
	}

	marksGood  = regexp.MustCompile(`(?m)^[ \t]*([^#;\s][^#\n]*)?(\bstatus(\s+-\S+)*\s+mark-good\b|\brauc\.Installer\b.*\bMark\b.*\bgood\b)`)
	unitStarts = regexp.MustCompile(`(?m)^ExecStart\w*=[-+!@:]*/(\S+)`)
)

// FindMarkGoodUnits names the enabled systemd units, and gives the paths of the boot
// scripts, that have RAUC mark a slot good. root is a device's file tree.
func FindMarkGoodUnits(root fs.FS) (units []string) {
	for _, link := range glob(root, unitLinks) {
		if name := path.Base(link); unitMarksGood(root, link) && !yieldsToAgent(root, name) {
			units = append(units, name)
		}
	}
	for _, script := range glob(root, bootScripts) {
		if content, _ := readText(root, script); marksGood.Match(content) {
			units = append(units, "/"+script)
		}
	}
	slices.Sort(units)
	return slices.Compact(units)
}

func readUnit(root fs.FS, link string) []byte {
	// A unit of the same name in /etc replaces it, and an empty one masks it.
	unit, found := readText(root, "etc/systemd/system/"+path.Base(link))
	if !found {
		unit, _ = readText(root, link)
	}
	return unit
}

func unitMarksGood(root fs.FS, link string) bool {
	unit := readUnit(root, link)
	return marksGood.Match(unit) || slices.ContainsFunc(unitStarts.FindAllSubmatch(unit, -1), func(match [][]byte) bool {
		script, _ := readText(root, string(match[1]))
		return marksGood.Match(script)
	})
}

// yieldsToAgent reports whether the drop-in of Pawl's package keeps a unit from running.
func yieldsToAgent(root fs.FS, unit string) bool {
	dropIn, _ := readText(root, "usr/lib/systemd/system/"+unit+".d/pawl.conf")
	_, condition, _ := strings.Cut(string(dropIn), "\nConditionPathExists=!/")
	_, err := fs.Stat(root, strings.TrimSpace(condition))
	return condition != "" && err == nil
}

func glob(root fs.FS, patterns []string) (names []string) {
	for _, pattern := range patterns {
		matches, _ := fs.Glob(root, pattern) // The patterns are well formed.
		names = append(names, matches...)
	}
	return names
}

// readText finds nothing in a compiled program, whose help may name any command.
func readText(root fs.FS, name string) (content []byte, found bool) {
	content, err := smallfile.ReadFS(root, name, smallfile.Value)
	if err != nil || bytes.IndexByte(content, 0) >= 0 {
		return nil, false
	}
	return content, true
}
