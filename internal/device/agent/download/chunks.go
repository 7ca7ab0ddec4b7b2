package download

import (
	"os"
	"path/filepath"
	"strings"

	"pawl/internal/wire/reason"
)

// storeSuffix is that of a casync store. RAUC looks for one beside the bundle that it is given.
const storeSuffix = ".castr"

// linkChunks makes the store beside a bundle's source appear beside its copy. The chunks need
// no copy: the bundle names each by its hash. It returns why RAUC would not find them, if so.
func (c *Cache) linkChunks(request Request) *reason.Reason {
	path, address, err := parseLocation(request.Location)
	switch {
	case err != nil:
		return reason.Of(err)
	case address != nil:
		return reason.ChunksMissing.Because("the chunks of casync bundle %s are on its server, where RAUC looks only if it streams the bundle", request.SHA256.Short()).
			Then("set storepath in RAUC's [casync], or give the intent a manifest hash so that the bundle is streamed")
	}
	store, found := findStore(path)
	if !found {
		return reason.ChunksMissing.Because("%s is a casync bundle, and its chunks are not in %s", path, store)
	}
	link := c.path(request.SHA256, storeSuffix)
	if target, err := os.Readlink(link); err == nil && target == store {
		return nil
	}
	_ = os.Remove(link) // If one stays, Symlink says so.
	if err := os.Symlink(store, link); err != nil {
		return reason.ChunksMissing.Because("the cache cannot link to the chunks in %s: %v", store, err).
			Then("put the cache on a filesystem that has symbolic links, or set storepath in RAUC's [casync]")
	}
	return nil
}

// findStore looks where RAUC would, and then beside the file that the path is a link to.
func findStore(bundle string) (store string, found bool) {
	beside := func(path string) string { return strings.TrimSuffix(path, completeSuffix) + storeSuffix }
	candidates := []string{beside(bundle)}
	if target, err := filepath.EvalSymlinks(bundle); err == nil {
		candidates = append(candidates, beside(target))
	}
	for _, candidate := range candidates {
		if info, err := os.Stat(candidate); err == nil && info.IsDir() {
			return candidate, true
		}
	}
	return candidates[0], false
}
