// Package powercut cuts the power under the shipped pawl program, and checks that
// nothing acknowledged is lost and nothing is repeated. Its tests need root and
// the build tag powercut; docs/hardware-tests.md describes them.
package powercut
