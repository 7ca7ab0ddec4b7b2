//go:build dist

package image_test

import (
	"os"
	"regexp"
	"strings"

	"pawl/test/fleettest"
)

// anyToken must be in no container's log.
var anyToken = regexp.MustCompile(`pawl_[[:alnum:]]{20,}`)

// adminToken returns the token that a container's first start has written.
func adminToken(c *container) string {
	path := c.proc() + "/root" + dataDir + "/admin-token"
	token, mode := strings.TrimSpace(read(c.T, path)), fleettest.Get(os.Stat(path))(c).Mode()
	if mode != 0o600 || !anyToken.MatchString(token) {
		c.Errorf("the token's file has the mode %v, and holds %q", mode, token)
	}
	return token
}
