package download

import (
	"testing"
	"testing/fstest"
)

func TestOnlyAKernelThatEvidentlyLacksNBDIsRefused(t *testing.T) {
	const drivers, loaded, modules = "proc/devices", "proc/modules", "lib/modules/6.1/modules.dep"
	for name, c := range map[string]struct {
		files  map[string]string
		usable bool
	}{
		"built in":                 {map[string]string{drivers: "  7 loop\n 43 nbd\n"}, true},
		"a module, not yet loaded": {map[string]string{drivers: "", loaded: "", modules: "kernel/drivers/block/nbd.ko.xz:\n"}, true},
		"modules that are hidden":  {map[string]string{drivers: "", loaded: ""}, true},
		"nothing is known":         {nil, true},
		"other modules":            {map[string]string{drivers: "", loaded: "", modules: "kernel/drivers/block/drbd.ko:\n"}, false},
		"no modules":               {map[string]string{drivers: "  7 loop\n"}, false},
	} {
		root := fstest.MapFS{"proc/sys/kernel/osrelease": {Data: []byte("6.1\n")}}
		for path, content := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(content)}
		}
		if err := checkKernel(root); (err == nil) != c.usable {
			t.Errorf("%s: %v", name, err)
		}
	}
}
