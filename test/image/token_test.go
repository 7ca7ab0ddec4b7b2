//go:build dist

package image_test

import (
	"regexp"
	"slices"

	"pawl/test/rig/rigtest"
)

var printedToken = regexp.MustCompile(`(?:PAWL_FLEET_TOKEN=|"admin_token": ?")(\w+)["\n]`)

// adminToken returns the token of the first start, which one of the containers has made.
func adminToken(containers ...*container) (token string) {
	rigtest.Eventually(containers[0], "the admin token", func() bool {
		return slices.ContainsFunc(containers, func(c *container) bool {
			if match := printedToken.FindStringSubmatch(c.log()); match != nil {
				token = match[1]
			}
			return token != ""
		})
	})
	return token
}
