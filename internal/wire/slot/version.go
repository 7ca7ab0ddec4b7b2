package slot

import (
	"slices"
	"strconv"
	"strings"
)

// CompareVersions orders two versions by their dotted numbers, as in 2.10, v2.9.1 or
// 2027.01-rc1. What follows a - or a + is left out, since it often marks another build
// of one release. ordered is false unless both have that form.
func CompareVersions(a, b string) (order int, ordered bool) {
	first, firstOrdered := versionNumbers(a)
	second, secondOrdered := versionNumbers(b)
	return slices.Compare(first, second), firstOrdered && secondOrdered
}

// Ordered reports whether the version can be compared with others.
func Ordered(version string) bool {
	_, ok := versionNumbers(version)
	return ok
}

// Newer reports whether a version is evidently newer than another.
func Newer(version, than string) bool {
	order, ordered := CompareVersions(version, than)
	return ordered && order > 0
}

// versionNumbers leaves out zeros at the end, so that 2.0 is 2.
func versionNumbers(version string) (numbers []uint64, ok bool) {
	if suffix := strings.IndexAny(version, "-+"); suffix >= 0 {
		version = version[:suffix]
	}
	for part := range strings.SplitSeq(strings.TrimPrefix(version, "v"), ".") {
		number, err := strconv.ParseUint(part, 10, 64)
		if err != nil {
			return nil, false
		}
		numbers = append(numbers, number)
	}
	for len(numbers) > 0 && numbers[len(numbers)-1] == 0 {
		numbers = numbers[:len(numbers)-1]
	}
	return numbers, true
}
