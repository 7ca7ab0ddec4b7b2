package rauc

import (
	"strings"

	"pawl/internal/platform/smallfile"
	"pawl/internal/rauc/keyfile"
)

// NamesChunkStore reports whether the system.conf at path, or RAUC's own, tells casync of a
// store. Otherwise the chunks of a bundle must lie beside it.
func NamesChunkStore(path string) bool {
	conf, err := ReadSystemConf(path)
	if err != nil {
		return false
	}
	content, _ := smallfile.Read(conf.Path, smallfile.Document) // It has just been read.
	file, err := keyfile.Parse(conf.Path, content)
	if err != nil {
		return false
	}
	casync := file.Group("casync")
	return casync.String("storepath") != "" || strings.Contains(casync.String("install-args"), "store")
}
