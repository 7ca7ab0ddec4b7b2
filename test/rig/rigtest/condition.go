package rigtest

import (
	"strconv"
	"strings"

	"pawl/test/rig"
)

// HasRAUC answers a scenario's condition "rauc:N", which asks for RAUC 1.N or later.
func HasRAUC(condition string) (bool, error) {
	minor, err := strconv.Atoi(strings.TrimPrefix(condition, "rauc:"))
	return rig.AtLeast(1, minor), err
}
