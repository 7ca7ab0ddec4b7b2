// Package rollout holds a fleet's decisions: who is in which wave, when a wave
// opens or a campaign halts, what a report means and what a device is told.
// It does no I/O and signs nothing. Its caller saves, then answers.
//
// A campaign takes a run of generations from one counter: one for each stepping
// stone, one for its bundle, and one for its own tombstone. So a cancel writes
// nothing per device, and cannot outrank a newer campaign.
//
// An intent is never stored. It is a function of the campaign, the epoch and the
// device, so a device is always given the same bytes, and a statement that a
// device brings back can be checked against what the database would have said.
package rollout
