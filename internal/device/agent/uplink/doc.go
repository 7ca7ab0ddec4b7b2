// Package uplink is a device's side of the check-in: it enrols, reports and
// hands what the fleet says to the same code as pawl submit.
//
// The fleet is only a carrier here. Everything that it says is a signed
// statement, which the device verifies by itself, or a hold, which can only
// delay. The uplink writes one file, once: the device's credential. All else
// that it remembers is in memory, and the server tells it again after a restart.
package uplink
