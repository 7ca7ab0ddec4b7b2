// Package protocol holds the messages that a device and its fleet exchange.
// It does no I/O.
package protocol
