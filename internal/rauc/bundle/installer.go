package bundle

import "strings"

// InstallerConf reports whether a RAUC has mounted the bundle in dir and runs this
// hook, and returns the system.conf on its command line, if there is one.
func InstallerConf(dir string) (path string, underRAUC bool) {
	self, ok := readProcess("self")
	if !ok || !isMountedBundle(dir) {
		return "", false
	}
	pid, _, _ := findCaller(self)
	arguments := readList(pid, "cmdline")
	for i, argument := range arguments[:len(arguments)-1] {
		if value, joined := strings.CutPrefix(argument, "--conf="); joined {
			path = value
		} else if argument == "--conf" || argument == "-c" {
			path = arguments[i+1]
		}
	}
	return path, true
}
